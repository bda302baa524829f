package embedded

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

const readyTimeout = time.Minute

// startMember starts etcd without any listener and waits until it is the leader.
func startMember(dir string, noFsync bool) (member *embed.Etcd, err error) {
	if err := checkDatabase(datadir.ToBackendFileName(dir)); err != nil {
		return nil, err
	}
	defer func() {
		if cause := recover(); cause != nil {
			member = nil
			err = fmt.Errorf("the data cannot be loaded: %v", cause)
		}
	}()
	member, err = embed.StartEtcd(newMemberConfig(dir, noFsync))
	if err != nil {
		return nil, err
	}
	select {
	case <-member.Server.ReadyNotify():
		return member, nil
	case <-member.Server.StopNotify():
		err = errors.New("etcd stopped while starting")
	case <-time.After(readyTimeout):
		err = fmt.Errorf("etcd was not ready after %v; is this the directory of a member of a larger cluster?", readyTimeout)
	}
	member.Close()
	return nil, err
}

// checkDatabase opens the database before etcd does, because etcd blocks on a locked one and panics
// unrecoverably on a corrupt one.
func checkDatabase(path string) error {
	if info, err := os.Stat(path); errors.Is(err, os.ErrNotExist) || err == nil && info.Size() == 0 {
		return nil
	}
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: 200 * time.Millisecond})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return ErrDirInUse
	}
	if err != nil {
		return fmt.Errorf("the data cannot be loaded: %w", err)
	}
	return db.Close()
}

func newMemberConfig(dir string, noFsync bool) *embed.Config {
	cfg := embed.NewConfig()
	cfg.Dir = dir
	cfg.UnsafeNoFsync = noFsync

	// The advertised addresses keep their defaults and are never dialled, so
	// the stored membership does not depend on the port.
	cfg.ListenPeerUrls, cfg.ListenClientUrls = nil, nil
	cfg.EnableGRPCGateway = false

	// With one member, the election timeout only delays startup.
	cfg.TickMs, cfg.ElectionMs = 40, 200

	// No follower needs old log entries. With batched writes, the default counts retain hundreds of megabytes.
	cfg.SnapshotCount, cfg.SnapshotCatchUpEntries = 2000, 100
	cfg.MaxWalFiles, cfg.MaxSnapFiles = 2, 2

	// With the default interval between batches, compaction falls behind a fast writer.
	cfg.CompactionSleepInterval = time.Millisecond

	// On a fatal error, zap's no-op logger would exit the process without any output.
	stderrCore := zapcore.NewCore(zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig()), zapcore.Lock(os.Stderr), zap.PanicLevel)
	cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.New(stderrCore, zap.WithFatalHook(zapcore.WriteThenPanic)))
	return cfg
}

// ErrDirInUse is wrapped by the error of Start when another server, in any process, uses the same directory.
var ErrDirInUse = errors.New("the directory is in use by another etcd")

// lockDataDirectory fails if dir is in use, where etcd would block forever. The operating system releases the
// lock after a crash. An empty dir selects a temporary directory, which release removes.
func lockDataDirectory(dir string) (path string, release func() error, err error) {
	if dir == "" {
		if path, err = os.MkdirTemp("", "shardcron-etcd-"); err != nil {
			return "", nil, fmt.Errorf("create a temporary directory: %w", err)
		}
		return path, func() error { return os.RemoveAll(path) }, nil
	}
	if err := os.MkdirAll(dir, fileutil.PrivateDirMode); err != nil {
		return "", nil, fmt.Errorf("Dir %q: %w", dir, err)
	}
	lock, err := fileutil.TryLockFile(filepath.Join(dir, "lock"), os.O_WRONLY|os.O_CREATE, fileutil.PrivateFileMode)
	if errors.Is(err, fileutil.ErrLocked) {
		err = ErrDirInUse
	}
	if err != nil {
		return "", nil, fmt.Errorf("Dir %q: %w", dir, err)
	}
	return dir, lock.Close, nil
}
