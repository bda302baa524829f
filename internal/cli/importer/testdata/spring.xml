<?xml version="1.0" encoding="UTF-8"?>
<!--
  ~ Jobs of the invoicing service, one element for each
  * * * * * not an entry
  -->
<beans xmlns="http://www.springframework.org/schema/beans"
       xmlns:reg="http://www.dangdang.com/schema/ddframe/reg"
       xmlns:v2="http://www.dangdang.com/schema/ddframe/job"
       xmlns:v3="http://shardingsphere.apache.org/schema/elasticjob">
  <reg:zookeeper id="zk" server-lists="${zk.hosts}" namespace="invoicing"/>
  <bean id="dunning" class="com.example.DunningJob"/>

  <v2:script id="café-report" registry-center-ref="zk" cron="0 20 4 * * ?" sharding-total-count="${shards:2}"
             sharding-item-parameters="0=east, 1=west, 2=south" script-command-line="/srv/report.sh &quot;a b&quot;"
             job-sharding-strategy-class="com.dangdang.ddframe.job.lite.api.strategy.impl.OdevitySortByNameJobShardingStrategy"
             failover="true" overwrite="${undefined}"/>
  <v2:dataflow id="stream" class="com.example.StreamJob" registry-center-ref="zk" cron="0 0/5 * * * ?" sharding-total-count="4"
               streaming-process="true">
    <v2:listener class="com.example.AuditListener"/>
  </v2:dataflow>
  <v3:job id="ping" job-type="HTTP" registry-center-ref="zk" cron="0 0 * * * ?" sharding-total-count="1" misfire="false">
    <props>
      <prop key="http.uri">${billing.url:https://billing.example}/ping</prop>
      <prop key="http.method">GET</prop>
    </props>
  </v3:job>
  <v3:job id="remind" job-ref="dunning" registry-center-ref="zk" cron="0 0 9 ? * MON" sharding-total-count="1" job-parameter="7"/>
  <v3:job id="computed" job-ref="dunning" registry-center-ref="zk" cron="#{schedules.weekly}" sharding-total-count="1"/>
  <bean id="legacy" class="org.springframework.scheduling.quartz.CronTriggerFactoryBean"/>
</beans>
