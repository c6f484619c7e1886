# yaml-language-server: $schema=/usr/share/poold/poold.schema.json
#
# One person's machine: copy this to ~/.config/poold/poold.yaml. Every key is optional.
# Check a file with `poold --check --config FILE`; apply it with `poolctl daemon reload`.

daemon:
  retain: 7d # finished jobs and their output

pools:
  # Takes the jobs that name no pool. With no sizes it has a worker for each CPU.
  default:
    fair: batch # a quick job need not wait for a long `map`

  # One job at a time, in order, and out of the way of other work.
  background:
    max_size: 1
    queue: fifo
    worker:
      nice: 19
      io_class: idle
      env: {TMPDIR: /var/tmp}
    hooks:
      after: 'echo "job $POOLD_JOB_ID: $POOLD_STATE" | logger -t poold'

  # No workers while idle, and up to 16 as soon as there is work. Failures are tried again.
  downloads:
    core_size: 0
    max_size: 16
    growth: eager
    defaults: {retries: 3, retry_delay: 5s}
