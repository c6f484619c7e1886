# An example. Every key is optional, and so is the file. docs/configuration.md has them all.
# Check a file with `poold --check --config FILE`; apply it with `poolctl daemon reload`.

daemon:
  sync: always # periodic is faster, but power loss may undo the last second
  stop_grace: 30s # running jobs get this long to end when the daemon stops
  retain: 30d # finished jobs and their output

pools:
  # Takes the jobs that name no pool. With no sizes it has a worker for each CPU.
  default: {}

  # Two workers. Once 100 jobs are queued it grows to eight, and then refuses jobs.
  build:
    core_size: 2
    max_size: 8
    keep_alive: 60s # an idle worker above core_size retires after this
    queue_capacity: 100
    rejection: abort # or caller-runs, discard, discard-oldest, block
    defaults:
      timeout: 1h

  # One job at a time, in order, and out of the way of other work.
  background:
    max_size: 1
    queue: fifo
    worker:
      nice: 19
      io_class: idle
      limits: {nofile: 1024, core: 0}
      env: {TMPDIR: /var/tmp}
    hooks:
      after: 'echo "job $POOLD_JOB_ID: $POOLD_STATE" | logger -t poold'

  # No workers while idle, and up to 16 as soon as there is work. Failures are tried again.
  downloads:
    core_size: 0
    max_size: 16
    growth: eager
    defaults: {retries: 3, retry_delay: 5s}

# Each run is an ordinary job. docs/schedules.md has the keys.
# schedules:
#   nightly:
#     cron: "0 3 * * *" # or `every: 5m`, or `fixed_delay: 5m`
#     pool: build
#     command: make -C /srv/app clean all
