package redisstore_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"go.uber.org/goleak"

	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/internal/testkit/testserver"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/internal/remotetest"
	"github.com/onceward/onceward/store/redisstore"
)

func TestMain(m *testing.M) {
	testenv.SkipExampleWithout("redis-server")
	// A cluster client's last refresh of its map sleeps for a moment past Close.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/redis/rueidis.(*call).DelayDo.func1"))
}

var driver = remotetest.Driver(func(ctx context.Context, url string) (*store.Store, error) {
	return redisstore.Open(ctx, url, redisstore.Options{})
})

func command(t *testing.T, server *testserver.Server, line string) string {
	t.Helper()
	reply, err := server.Redis(line)
	remotetest.Check(t, err)
	return reply
}

func port(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

func TestConforms(t *testing.T) { driver.Conforms(t, testserver.StartRedis(t).URL) }

func TestSurvives(t *testing.T) { driver.Survives(t, testserver.StartRedis(t)) }

func TestKeepsTimeWhenTheServersClockJumps(t *testing.T) {
	driver.KeepsTime(t, testserver.StartRedis(t))
}

func TestLossySettingsAreRefused(t *testing.T) {
	for _, test := range []struct{ setting, says, allow string }{
		{"appendonly no", `"appendonly yes"`, "allow_loss=true"},
		{"appendfsync everysec", `"appendfsync always"`, "allow_loss=true"},
		{"no-appendfsync-on-rewrite yes", `"no-appendfsync-on-rewrite no"`, "allow_loss=true"},
		{`rename-command CONFIG ""`, "will not say", "allow_loss=true"},
		{"maxmemory-policy volatile-lru", "noeviction", "allow_eviction=true"},
	} {
		t.Run(test.setting, func(t *testing.T) {
			url := testserver.StartRedis(t, test.setting).URL
			driver.Refuses(t, url, test.says, test.allow)
			remotetest.Win(t, driver.Open(t, url+"?"+test.allow), store.Write{Key: "key"})
		})
	}
}

func TestBadURLsAreRefused(t *testing.T) {
	url := testserver.StartRedis(t).URL
	driver.Refuses(t, url+"?alow_loss=true", "alow_loss")
	driver.Refuses(t, url+"?allow_loss=perhaps", "true or false")
	driver.Refuses(t, url+"?prefix={app}", "brace")
	driver.Refuses(t, url+"?timeout=-1s", "positive")
}

func TestTLSAndPassword(t *testing.T) {
	cert, key := testserver.Certificate(t)
	address := testenv.FreeAddress(t)
	testserver.StartRedis(t, "tls-port "+port(address), "tls-cert-file "+cert, "tls-key-file "+key, "tls-auth-clients no", "requirepass p@ss/word")
	url := "rediss://:p%40ss%2Fword@" + address + "/2"
	driver.Refuses(t, url, "certificate")
	driver.Refuses(t, "rediss://:wrong@"+address+"?ca_file="+cert, "WRONGPASS")
	remotetest.Win(t, driver.Open(t, url+"?ca_file="+cert), store.Write{Key: "key"})
}

func TestApplicationsClientStaysOpen(t *testing.T) {
	client, err := rueidis.NewClient(rueidis.MustParseURL(testserver.StartRedis(t).URL))
	remotetest.Check(t, err)
	defer client.Close()
	st, err := redisstore.New(t.Context(), client, redisstore.Options{Prefix: "shop:"})
	remotetest.Check(t, err)
	popped := make(chan error)
	go func() { popped <- client.Do(t.Context(), client.B().Blpop().Key("jobs").Timeout(0).Build()).Error() }()

	remotetest.Win(t, st, store.Write{Key: "lease"})
	remotetest.Check(t, st.Close())
	remotetest.Check(t, client.Do(t.Context(), client.B().Lpush().Key("jobs").Element("job").Build()).Error())
	remotetest.Check(t, <-popped)
}

func TestOneBadCallFailsAlone(t *testing.T) {
	server := testserver.StartRedis(t)
	command(t, server, "SET onceward:{0}:bad junk")
	remotetest.OneBadCallFailsAlone(t, driver.Open(t, server.URL), "bad")
}

func TestExpiryLeavesNothingBehind(t *testing.T) {
	server := testserver.StartRedis(t)
	st := driver.Open(t, server.URL)
	for i := range 100 {
		w := store.Write{Key: fmt.Sprint(i), TTL: time.Hour}
		for place := range i % (store.MaxPlaces + 1) {
			w.Places = append(w.Places, store.Place{Lane: fmt.Sprint(i, "-", place), After: time.Hour})
		}
		w.If, w.TTL = remotetest.Win(t, st, w).Revision, 10*time.Millisecond
		remotetest.Win(t, st, w)
	}
	testenv.Eventually(t, func() error {
		remotetest.Check(t, st.Sweep(t.Context()))
		if keys := command(t, server, "DBSIZE"); keys != "2" {
			return fmt.Errorf("%s keys are left, want only the format's and the clock's", keys)
		}
		return nil
	})
}

func TestEvictedRecordLeavesItsLanes(t *testing.T) {
	server := testserver.StartRedis(t)
	st := driver.Open(t, server.URL)
	remotetest.Win(t, st, store.Write{Key: "key", Places: []store.Place{{Lane: "lane"}}})
	command(t, server, "DEL onceward:{0}:key")
	page, err := st.Scan(t.Context(), store.Query{Lane: "lane"})
	if entries := command(t, server, "ZCARD onceward:{0}index"); err != nil || len(page.Records) > 0 || entries != "0" {
		t.Errorf("the scan gave %+v and the error %v, and left %s entries", page, err, entries)
	}
}

func TestFullServerRefusesOnlyNewRecords(t *testing.T) {
	server := testserver.StartRedis(t)
	running := remotetest.Win(t, driver.Open(t, server.URL), store.Write{Key: "running", Places: []store.Place{{Lane: "lane"}}})
	command(t, server, "CONFIG SET maxmemory 1")

	st := driver.Open(t, server.URL)
	if _, _, err := st.Swap(t.Context(), store.Write{Key: "new"}); !errors.Is(err, store.ErrFull) {
		t.Errorf("a new record gave %v", err)
	}
	if page, err := st.Scan(t.Context(), store.Query{Lane: "lane"}); len(page.Records) != 1 {
		t.Errorf("the scan gave %+v, and the error %v", page, err)
	}
	remotetest.Win(t, st, store.Write{Key: "running", If: running.Revision, Value: []byte{1}, TTL: time.Hour})
}

func TestNearlyFullServerKeepsRoomForWhatCannotWait(t *testing.T) {
	server := testserver.StartRedis(t)
	old := remotetest.Win(t, driver.Open(t, server.URL), store.Write{Key: "old", Deferrable: true})
	command(t, server, "CONFIG SET appendonly no")
	command(t, server, "SETRANGE ballast 45000000 x")
	var used int
	_, after, _ := strings.Cut(command(t, server, "INFO memory"), "used_memory:")
	_, _ = fmt.Sscan(after, &used)
	command(t, server, fmt.Sprint("CONFIG SET maxmemory ", used+used/20))

	st := driver.Open(t, server.URL+"?allow_loss=true")
	if _, _, err := st.Swap(t.Context(), store.Write{Key: "new", Deferrable: true}); !errors.Is(err, store.ErrFull) {
		t.Errorf("a new key gave %v", err)
	}
	if got, _, err := st.Swap(t.Context(), store.Write{Key: "old", Deferrable: true}); got.Revision != old.Revision {
		t.Errorf("a repeat gave %+v, and the error %v", got, err)
	}
	remotetest.Win(t, st, store.Write{Key: "notice"})
}

func TestUnknownFormatIsRefused(t *testing.T) {
	server := testserver.StartRedis(t)
	command(t, server, "SET onceward:format 2")
	driver.Refuses(t, server.URL, "upgrade")
}

func BenchmarkNewKeys(b *testing.B) {
	remotetest.Benchmark(b, driver.Open(b, testserver.StartRedis(b, "appendonly no").URL+"?allow_loss=true"))
}
