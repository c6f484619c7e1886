daemon:
  retain: 36500d
  stop_grace: 10ms
pools:
  default:
    max_size: 1
  full:
    max_size: 1
    queue_capacity: 1
    rejection: discard
  paused:
    max_size: 1
resources:
  cpus: 2
  db: 1
  gpus:
  - a
  memory: 1G
