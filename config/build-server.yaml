# yaml-language-server: $schema=/usr/share/poold/poold.schema.json
#
# A machine that a team shares: copy this to /etc/poold/poold.yaml, and name your users in it.

daemon:
  sync: always # what was acknowledged survives power loss
  stop_grace: 5m # running jobs get this long to end when the service stops
  retain: 30d
  retain_size: 20GiB # of output; whoever holds most loses theirs first
  max_jobs_per_user: 10000
  log_jobs: true # who did what: journalctl POOLD_JOB_ID=7

pools:
  # Two workers. Once 100 jobs are queued it grows to eight, and then refuses jobs.
  build:
    allow: ["@staff"] # users and @groups, besides root; jobs run as their submitter
    fair: user # the next start goes to whoever has used least lately
    ceilings: {timeout: 8h, max_output: 1GiB, priority: 10, queued_per_user: 50}
    core_size: 2
    max_size: 8
    keep_alive: 60s # an idle worker above core_size retires after this
    queue_capacity: 100
    rejection: abort # or caller-runs, discard, discard-oldest, block
    worker:
      nice: 5
      limits: {nofile: 4096, core: 0}
      env: {CCACHE_DIR: /var/cache/ccache} # wins over the job's own
    defaults:
      timeout: 1h
      max_output: 100MiB

  # Deployments never overlap, and run in the order of their submission.
  deploy:
    allow: ["@adm"]
    max_size: 1
    queue: fifo
    hooks:
      before: test ! -e /etc/deploy-freeze # if this fails, so does the job

  # Only root may submit here, and jobs run as another user.
  upkeep:
    max_size: 1
    worker: {user: nobody, io_class: idle}

# Each run is an ordinary job. docs/schedules.md has the keys.
schedules:
  nightly:
    cron: "0 3 * * *" # or `every: 5m`, or `fixed_delay: 5m`
    pool: upkeep
    cwd: /
    command: du -sh /var/cache
    jitter: 20m
    mail: root # if a run fails
