spring:
  application:
    name: billing
elasticjob:
  reg-center:
    server-lists: localhost:2181
    namespace: billing
  jobs:
    订单同步:
      elastic-job-type: SCRIPT
      cron: 0/10 * * * * ?
      time-zone: GMT+08:00
      sharding-total-count: ${sync.shards:3}
      sharding-item-parameters: 0=北京,1=Shanghai,2=Guangzhou
      job-sharding-strategy-type: ROUND_ROBIN
      failover: true
      overwrite: true
      props:
        script.command.line: "echo 'SCRIPT Job:' \"\""
    notify:
      elasticJobType: HTTP
      cron: 0 0 9 ? * 2
      shardingTotalCount: 1
      misfire: false
      props:
        http:
          uri: ${billing.base-url}/notify
          method: post
          data: source=ejob
          read.timeout.milliseconds: 60000
        email.password: hush
    settle:
      elasticJobClass: com.example.SettleJob
      cron: 0 5 * * * ?
      shardingTotalCount: 3
      props:
        streaming.process: true
