CREATE TABLE IF NOT EXISTS shardcron_format (version INTEGER NOT NULL, PRIMARY KEY (version));
CREATE TABLE IF NOT EXISTS shardcron_runs (
  namespace VARBINARY(255) NOT NULL, at_us BIGINT NOT NULL, id BIGINT NOT NULL, job VARBINARY(255) NOT NULL, shard INTEGER NOT NULL, shards INTEGER NOT NULL,
  tick BLOB NOT NULL, trigger_name VARBINARY(255) NOT NULL, cause VARBINARY(255) NOT NULL, node VARBINARY(255) NOT NULL, attempt INTEGER NOT NULL, fence BIGINT NOT NULL,
  missed BIGINT NOT NULL, recovered INTEGER NOT NULL, scheduled_us BIGINT NOT NULL, through_us BIGINT NOT NULL, passed BIGINT NOT NULL,
  due_us BIGINT NOT NULL, took_us BIGINT NOT NULL, outcome VARBINARY(255) NOT NULL, shard_param BLOB NOT NULL, reason BLOB NOT NULL, output BLOB NOT NULL,
  tick_hash BIGINT NOT NULL, PRIMARY KEY (namespace, at_us, id), INDEX shardcron_runs_job (namespace, job, at_us, id, shard, tick_hash), INDEX shardcron_runs_node (namespace, node, at_us, id, job, shard), INDEX shardcron_runs_outcome (namespace, outcome, at_us, id, job, shard), INDEX shardcron_runs_tick (namespace, job, through_us, took_us));
CREATE TABLE IF NOT EXISTS shardcron_moves (
  namespace VARBINARY(255) NOT NULL, at_us BIGINT NOT NULL, id BIGINT NOT NULL, job VARBINARY(255) NOT NULL, shard INTEGER NOT NULL,
  from_node VARBINARY(255) NOT NULL, to_node VARBINARY(255) NOT NULL, fence BIGINT NOT NULL, reason BLOB NOT NULL, PRIMARY KEY (namespace, at_us, id), INDEX shardcron_moves_job (namespace, job, at_us, id, shard));
CREATE TABLE IF NOT EXISTS shardcron_nodes (
  namespace VARBINARY(255) NOT NULL, node VARBINARY(255) NOT NULL, seen_s BIGINT NOT NULL, gone INTEGER NOT NULL, dropped BIGINT NOT NULL, dropped_us BIGINT NOT NULL, PRIMARY KEY (namespace, node));
