package redisstore_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/internal/testkit/testserver"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/internal/remotetest"
	"github.com/onceward/onceward/store/redisstore"
)

type logbook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logbook) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logbook) await(t *testing.T, words string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		if !strings.Contains(l.text.String(), words) {
			return fmt.Errorf("the log lacks %q:\n%s", words, &l.text)
		}
		return nil
	})
}

func openLogged(t *testing.T, url string) (*store.Store, *logbook) {
	log := &logbook{}
	st, err := redisstore.Open(t.Context(), url, redisstore.Options{Logger: slog.New(slog.NewTextHandler(log, nil))})
	remotetest.Check(t, err)
	t.Cleanup(func() { remotetest.Check(t, st.Close()) })
	return st, log
}

func startReplica(t *testing.T, primary *testserver.Server) *testserver.Server {
	command(t, primary, "CONFIG SET repl-diskless-sync-delay 0")
	replica := testserver.StartRedis(t, "replicaof 127.0.0.1 "+port(primary.Address))
	waitForReply(t, primary, "INFO replication", "state=online")
	return replica
}

func awaitWrite(t *testing.T, st *store.Store) {
	t.Helper()
	testenv.Eventually(t, func() error {
		_, _, err := st.Swap(t.Context(), store.Write{Key: testserver.FreshName()})
		return err
	})
}

func TestDemotedPrimaryIsLeftForTheNewOneBehindItsName(t *testing.T) {
	t.Parallel()
	primary := testserver.StartRedis(t)
	replica, name := startReplica(t, primary), testserver.StartProxy(t, primary.Address)
	st, log := openLogged(t, "redis://"+name.Address+"?allow_loss=true")
	before := remotetest.Win(t, st, store.Write{Key: "key"})

	command(t, primary, "FAILOVER")
	waitForReply(t, primary, "INFO replication", "master_link_status")
	if _, _, err := st.Swap(t.Context(), store.Write{Key: "meanwhile"}); err == nil {
		t.Error("a replica took a write")
	}
	log.await(t, "it is a replica")
	name.Redirect(replica.Address)
	log.await(t, "can use again")
	// The client has several connections, and finds that one is stale only by using it.
	testenv.Eventually(t, func() error {
		_, won, err := st.Swap(t.Context(), store.Write{Key: "key", If: before.Revision})
		if err == nil && !won {
			t.Fatal("the new primary lacks the record")
		}
		return err
	})
}

func TestServerThatTurnsLossyGetsNoWritesUntilItIsPutRight(t *testing.T) {
	t.Parallel()
	for says, change := range map[string]func(*testing.T, *testserver.Server) (undo func()){
		"appendfsync is everysec": func(t *testing.T, s *testserver.Server) func() {
			command(t, s, "CONFIG SET appendfsync everysec")
			return func() { command(t, s, "CONFIG SET appendfsync always") }
		},
		"maxmemory-policy is allkeys-lru": func(t *testing.T, s *testserver.Server) func() {
			command(t, s, "CONFIG SET maxmemory-policy allkeys-lru")
			return func() { command(t, s, "CONFIG SET maxmemory-policy noeviction") }
		},
		"no_failover=true": func(t *testing.T, s *testserver.Server) func() { return startReplica(t, s).Kill },
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			server := testserver.StartRedis(t)
			st, log := openLogged(t, server.URL)
			undo := change(t, server)
			log.await(t, says)
			if _, _, err := st.Swap(t.Context(), store.Write{Key: "key"}); !errors.Is(err, store.ErrNotSent) || !strings.Contains(err.Error(), says) {
				t.Errorf("a write gave %v", err)
			}
			undo()
			awaitWrite(t, st)
		})
	}
}

func TestReplicaThatIsNeverPromotedIsAccepted(t *testing.T) {
	t.Parallel()
	primary := testserver.StartRedis(t)
	startReplica(t, primary)
	driver.Refuses(t, primary.URL, "no_failover=true", "allow_loss=true")
	remotetest.Win(t, driver.Open(t, primary.URL+"?no_failover=true"), store.Write{Key: "key"})
	command(t, primary, "CONFIG SET appendfsync everysec")
	driver.Refuses(t, primary.URL+"?no_failover=true", "appendfsync")
}

func TestBackupByRedisCliIsNoReplica(t *testing.T) {
	t.Parallel()
	server := testserver.StartRedis(t, "repl-diskless-sync-delay 600")
	testenv.Start(t, exec.Command(testenv.Program(t, "redis-cli", "redis-server"), "-u", server.URL, "--rdb", filepath.Join(t.TempDir(), "copy.rdb")))
	waitForReply(t, server, "INFO replication", "connected_slaves:1")
	remotetest.Win(t, driver.Open(t, server.URL), store.Write{Key: "key"})
}

func TestOnlyFinishedRecordsAreLeftToEviction(t *testing.T) {
	server := testserver.StartRedis(t, "maxmemory-policy volatile-lru")
	st := driver.Open(t, server.URL+"?allow_eviction=true")
	remotetest.Win(t, st, store.Write{Key: "finished", TTL: store.MaxDuration})
	remotetest.Win(t, st, store.Write{Key: "owed", TTL: store.MaxDuration, Places: []store.Place{{Lane: "lane"}}})
	if finished, owed := command(t, server, "TTL onceward:{0}:finished"), command(t, server, "TTL onceward:{0}:owed"); finished == "-1" || owed != "-1" {
		t.Errorf("Redis gives the finished record a TTL of %s, and the other %s", finished, owed)
	}
}
