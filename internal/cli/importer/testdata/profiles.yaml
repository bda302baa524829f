spring:
  profiles:
    active: prod
billing:
  base-url: http://localhost:8080
elasticjob:
  jobs:
    invoice:
      elastic-job-type: HTTP
      cron: 0/30 * * * * ?
      sharding-total-count: 1
      props:
        http.uri: ${billing.base-url}/invoice
        http.method: POST
---
spring:
  config:
    activate:
      on-profile: prod
billing:
  base-url: https://billing.example
elasticjob:
  jobs:
    invoice:
      cron: 0 0 2 * * ?
      shardingTotalCount: 4
      failover: true
---
spring.config.activate.on-profile: staging
elasticjob.jobs.invoice.disabled: true
---
spring.config.activate.on-profile: debug
logging.level.root: debug
