# yaml-language-server: $schema=/usr/share/poold/poold.schema.json
#
# A machine with four cards that several people share. To let them in, run the daemon as root, and
# give the pool `allow: ["@lab"]`.
resources:
  cpus: 60 # of 64, to leave some for logins
  memory: 240G
  gpus: [0, 1, 2, 3]

pools:
  default:
    # High, so that resources are the limit and not workers.
    max_size: 64
    fair: user
    # Every job counts, and one that asks for no card sees none.
    defaults: {cpus: 1, memory: 4G, gpus: 0}
