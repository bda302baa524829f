# These jobs must give every query of the dashboard data, and every metric of the rules a series.
jobs:
  - {name: succeeding, cron: "* * * * * ?", shards: 2, pool: {name: database, limit: 1}, script: "true"}
  - {name: failing, cron: "* * * * * ?", script: "false"}
queues:
  - {name: tasks, shards: 2, script: "true"}
