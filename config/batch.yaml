# yaml-language-server: $schema=/usr/share/poold/poold.schema.json
#
# Very many short jobs, which are safe to repeat.

daemon:
  sync: periodic # faster, but power loss may undo the last second
  retain: 2d
  retain_jobs: 2000000

# Keys that start with x- are ignored, so they can hold anchors.
x-bulk: &bulk
  queue: fifo
  queue_capacity: 10000
  rejection: block # a submitter waits for room, so the queue stays short
  defaults: {timeout: 10m, retries: 2, max_output: 1MiB}

pools:
  # A worker for each CPU.
  compute:
    <<: *bulk
    prestart: true
    worker: {nice: 10, limits: {as: 4GiB}}

  # Jobs that mostly wait for the network.
  fetch:
    <<: *bulk
    core_size: 0
    max_size: 64
    growth: eager
