CREATE TABLE IF NOT EXISTS shardcron_format (version INTEGER NOT NULL, PRIMARY KEY (version));
CREATE TABLE IF NOT EXISTS shardcron_runs (
  namespace TEXT COLLATE "C" NOT NULL, at_us BIGINT NOT NULL, id BIGINT NOT NULL, job TEXT COLLATE "C" NOT NULL, shard INTEGER NOT NULL, shards INTEGER NOT NULL,
  tick TEXT NOT NULL, trigger_name TEXT COLLATE "C" NOT NULL, cause TEXT COLLATE "C" NOT NULL, node TEXT COLLATE "C" NOT NULL, attempt INTEGER NOT NULL, fence BIGINT NOT NULL,
  missed BIGINT NOT NULL, recovered INTEGER NOT NULL, scheduled_us BIGINT NOT NULL, through_us BIGINT NOT NULL, passed BIGINT NOT NULL,
  due_us BIGINT NOT NULL, took_us BIGINT NOT NULL, outcome TEXT COLLATE "C" NOT NULL, shard_param TEXT NOT NULL, reason TEXT NOT NULL, output TEXT NOT NULL,
  tick_hash BIGINT NOT NULL, PRIMARY KEY (namespace, at_us, id));
CREATE INDEX shardcron_runs_job ON shardcron_runs (namespace, job, at_us, id, shard, tick_hash);
CREATE INDEX shardcron_runs_node ON shardcron_runs (namespace, node, at_us, id, job, shard);
CREATE INDEX shardcron_runs_outcome ON shardcron_runs (namespace, outcome, at_us, id, job, shard);
CREATE INDEX shardcron_runs_tick ON shardcron_runs (namespace, job, through_us, took_us);
CREATE TABLE IF NOT EXISTS shardcron_moves (
  namespace TEXT COLLATE "C" NOT NULL, at_us BIGINT NOT NULL, id BIGINT NOT NULL, job TEXT COLLATE "C" NOT NULL, shard INTEGER NOT NULL,
  from_node TEXT COLLATE "C" NOT NULL, to_node TEXT COLLATE "C" NOT NULL, fence BIGINT NOT NULL, reason TEXT NOT NULL, PRIMARY KEY (namespace, at_us, id));
CREATE INDEX shardcron_moves_job ON shardcron_moves (namespace, job, at_us, id, shard);
CREATE TABLE IF NOT EXISTS shardcron_nodes (
  namespace TEXT COLLATE "C" NOT NULL, node TEXT COLLATE "C" NOT NULL, seen_s BIGINT NOT NULL, gone INTEGER NOT NULL, dropped BIGINT NOT NULL, dropped_us BIGINT NOT NULL, PRIMARY KEY (namespace, node));
