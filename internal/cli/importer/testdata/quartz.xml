<?xml version="1.0" encoding="UTF-8"?>
<job-scheduling-data xmlns="http://www.quartz-scheduler.org/xml/JobSchedulingData" version="2.0">
  <processing-directives><overwrite-existing-data>true</overwrite-existing-data></processing-directives>
  <schedule>
    <job>
      <name>export</name>
      <group>ledger</group>
      <description>Export to the café's bank</description>
      <job-class>org.quartz.jobs.NativeJob</job-class>
      <durability>true</durability>
      <recover>true</recover>
      <job-data-map>
        <entry><key>command</key><value>/srv/export.sh</value></entry>
        <entry><key>parameters</key><value><![CDATA[--all > /tmp/export.log]]></value></entry>
        <entry><key>format</key><value>007</value></entry>
        <entry><key>sftpPassword</key><value>hush</value></entry>
      </job-data-map>
    </job>
    <trigger>
      <cron>
        <name>weekdays</name>
        <job-name>export</job-name>
        <job-group>ledger</job-group>
        <priority>7</priority>
        <job-data-map><entry><key>format</key><value>${csv}</value></entry></job-data-map>
        <start-time>2031-03-01T08:00:00</start-time>
        <end-time>2032-03-01T08:00:00+01:00</end-time>
        <misfire-instruction>MISFIRE_INSTRUCTION_DO_NOTHING</misfire-instruction>
        <cron-expression>0 15 6 ? * 2-6</cron-expression>
        <time-zone>Asia/Tokyo</time-zone>
      </cron>
    </trigger>
    <trigger>
      <simple>
        <name>poll</name>
        <job-name>export</job-name>
        <job-group>ledger</job-group>
        <repeat-count>-1</repeat-count>
        <repeat-interval>90000</repeat-interval>
      </simple>
    </trigger>
    <trigger>
      <cron>
        <name>workdays</name>
        <job-name>export</job-name>
        <job-group>ledger</job-group>
        <calendar-name>holidays</calendar-name>
        <cron-expression>0 0 18 * * ?</cron-expression>
      </cron>
    </trigger>
    <job>
      <name>export</name>
      <job-class>com.example.billing.ExportJob</job-class>
    </job>
    <trigger>
      <simple>
        <name>fourTimes</name>
        <job-name>export</job-name>
        <start-time>2031-06-01T00:00:00Z</start-time>
        <repeat-count>3</repeat-count>
        <repeat-interval>3600000</repeat-interval>
      </simple>
    </trigger>
    <trigger>
      <simple>
        <name>once</name>
        <job-name>export</job-name>
        <job-group>DEFAULT</job-group>
        <start-time>2031-12-31T23:00:00.500Z</start-time>
      </simple>
    </trigger>
    <trigger>
      <cron><name>orphan</name><job-name>archive</job-name><cron-expression>0 0 1 * * ?</cron-expression></cron>
    </trigger>
  </schedule>
</job-scheduling-data>
