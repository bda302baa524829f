jobName: report
cron: 0 0 1 * * ?
shardingTotalCount: 2
jobParameter: '007'
description: Daily report
label: reports
disabled: true
jobListenerTypes: [audit]
props:
  script.command.line: bin/report.sh --all
---
- jobName: ping
  cron: 0 * * * * ?
  props: {http.uri: "https://billing.example/ping", http.method: GET}
- jobName: broken
  shardingTotalCount: 2
  shardingItemParameters: 0=a,5=b
  props: {script.command.line: "true"}
