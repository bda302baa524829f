jobs:
  - name: hello
    cron: "* * * * *"
    shards: 3
    script: echo "hello from shard $SHARDCRON_SHARD"
