package upload_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward/blob/diskblob"
	"github.com/onceward/onceward/internal/testkit/testdisk"
	"github.com/onceward/onceward/internal/testkit/testfault"
	"github.com/onceward/onceward/upload"
	"github.com/onceward/onceward/upload/internal/uploadtest"
)

// A client sends one file, starting from whatever the server has, and holds the
// server to what it acknowledged.
type client struct {
	ctx  context.Context
	data []byte
	told map[string]upload.Upload
}

var errBrokenPromise = errors.New("broken promise")

func (c *client) hear(key string, u upload.Upload, err error) (upload.Upload, error) {
	if err != nil {
		return u, err
	}
	before, known := c.told[key]
	if known && (u.ID != before.ID || u.Received < before.Received || before.State == upload.Completed && u.State != before.State) {
		return u, fmt.Errorf("%w: %+v went back to %+v", errBrokenPromise, before, u)
	}
	c.told[key] = u
	return u, nil
}

func (c *client) create(n *uploadtest.Node, spec upload.Spec, data []byte) (upload.Upload, error) {
	created, err := n.Create(c.ctx, spec, body(data))
	return c.hear(spec.Key, created.Upload, err)
}

func (c *client) inPieces(n *uploadtest.Node, size int64) error {
	u, err := c.create(n, upload.Spec{Key: "file", Size: size}, nil)
	for err == nil && u.State != upload.Completed {
		if u.Offset == 200 {
			size = 300
		}
		u, err = n.Append(c.ctx, "", u.ID, u.Offset, size, body(c.data[u.Offset:][:100]))
		u, err = c.hear("file", u, err)
	}
	return err
}

var flows = map[string]func(*client, *uploadtest.Node) error{
	"one request": func(c *client, n *uploadtest.Node) error {
		_, err := c.create(n, upload.Spec{Key: "file", Size: 300}, c.data)
		return err
	},
	"appends":         func(c *client, n *uploadtest.Node) error { return c.inPieces(n, 300) },
	"deferred length": func(c *client, n *uploadtest.Node) error { return c.inPieces(n, unknown) },
	"chunks": func(c *client, n *uploadtest.Node) error {
		u, err := c.create(n, upload.Spec{Key: "file", Size: 300, ChunkSize: 60}, nil)
		for _, number := range []int{1, 0, 4, 3, 2} {
			if err == nil && slices.Contains(u.MissingChunks(), number) {
				u, err = n.PutChunk(c.ctx, "", u.ID, number, body(c.data[60*number:][:60]))
				u, err = c.hear("file", u, err)
			}
		}
		return err
	},
	"concatenation": func(c *client, n *uploadtest.Node) error {
		var parts []string
		for _, key := range []string{"a", "b"} {
			part, err := c.create(n, upload.Spec{Key: key, Size: 150, Partial: true}, c.data[150*len(parts):][:150])
			if err != nil {
				return err
			}
			parts = append(parts, part.ID)
		}
		_, err := c.create(n, upload.Spec{Key: "file", Parts: parts}, nil)
		return err
	},
	"instant": func(c *client, n *uploadtest.Node) error {
		spec := upload.Spec{Key: "source", Size: 300, SHA256: uploadtest.Sum(c.data), Instant: true}
		source, err := c.create(n, spec, c.data)
		if err != nil {
			return err
		}
		spec.Key = "file"
		u, err := c.create(n, spec, nil)
		if err == nil && u.State != upload.Completed {
			u, err = n.Append(c.ctx, "", u.ID, 0, unknown, body(c.data))
			_, err = c.hear("file", u, err)
		}
		return cmp.Or(err, n.CheckFile(source.ID, c.data))
	},
	"after a cancelled one": func(c *client, n *uploadtest.Node) error {
		if _, cancelled := c.told["cancelled"]; !cancelled {
			first, err := n.Create(c.ctx, upload.Spec{Key: "file", Size: 9}, body([]byte("half")))
			if err == nil {
				err = n.Terminate(c.ctx, "", first.ID)
			}
			if err != nil {
				return err
			}
			c.told["cancelled"] = first.Upload
		}
		return c.inPieces(n, 300)
	},
}

// A mishap strikes at one step, which is a store call or a file operation.
type mishap struct {
	name  string
	fault testfault.Fault
	// steps is how many in a row fail. If it is zero, the power goes instead.
	steps int
	luck  testdisk.Luck
	// disk, if set, stands between the blobs and the disk.
	disk func(*testdisk.Disk) diskblob.FS
}

// endure runs a flow through a mishap, and then again to its end. It reports
// whether the flow had that many steps.
func endure(t *testing.T, flow func(*client, *uploadtest.Node) error, m mishap, at int) (struck bool, _ error) {
	st, disk, options := memory(t), testdisk.New(), upload.Options{ExpireAfter: time.Minute}
	place, step := uploadtest.OnDisk(t, disk), 0
	if m.disk != nil {
		blobs, err := diskblob.Open("/private/uploads", diskblob.Options{FS: m.disk(disk)})
		must(t, err)
		place.Store = blobs
	}
	strikes := func() bool {
		step++
		return step > at && (m.steps == 0 || step <= at+m.steps)
	}
	disk.Before = func(testdisk.Op) error {
		if strikes() {
			return testfault.ErrInjected
		}
		return nil
	}
	n := uploadtest.On(t, testfault.Store(st, func(testfault.Call) testfault.Fault {
		switch {
		case !strikes():
			return testfault.None
		case m.steps == 0 && step > at+1:
			return testfault.LoseRequest
		}
		return m.fault
	}), place, options)
	c := &client{ctx: t.Context(), data: content(1, 300), told: map[string]upload.Upload{}}
	if err := flow(c, n); errors.Is(err, errBrokenPromise) || err != nil && step <= at {
		return true, err
	}
	struck, disk.Before = step > at, nil

	if m.steps == 0 {
		place = uploadtest.OnDisk(t, disk.Crash(m.luck))
	}
	options.Events = n.Events
	n = uploadtest.On(t, st, place, options)
	if told := c.told["file"]; told.State == upload.Completed {
		if err := n.CheckFile(told.ID, c.data); err != nil {
			return struck, err
		}
	}
	if at%2 == 0 { // Recovery gets there before the client does.
		n.Start()
		time.Sleep(5 * time.Second)
	}
	if err := flow(c, n); err != nil {
		return struck, err
	}
	if at%2 == 1 {
		n.Start()
	}
	time.Sleep(options.ExpireAfter + 5*time.Second)
	files := 1
	if _, copied := c.told["source"]; copied {
		files++
	}
	return struck, errors.Join(n.CheckFile(c.told["file"].ID, c.data), n.CheckTotals(files, files))
}

func endureEveryStep(t *testing.T, flow func(*client, *uploadtest.Node) error, m mishap) (err error) {
	for at, struck := 0, true; struck; at++ {
		synctest.Test(t, func(t *testing.T) { struck, err = endure(t, flow, m, at) })
		if err != nil {
			return fmt.Errorf("%s at step %d: %w", m.name, at, err)
		}
	}
	return nil
}

func endureAll(t *testing.T, mishaps ...mishap) {
	for name, flow := range flows {
		t.Run(name, func(t *testing.T) {
			for _, m := range mishaps {
				must(t, endureEveryStep(t, flow, m))
			}
		})
	}
}

func TestPowerLossAtEveryStepLosesNothingAcknowledged(t *testing.T) {
	endureAll(t,
		mishap{name: "power loss", fault: testfault.LoseRequest},
		mishap{name: "power loss after a swap", fault: testfault.LoseReply},
		mishap{name: "power loss that keeps names", fault: testfault.LoseReply, luck: testdisk.Luck{Names: true}},
		mishap{name: "power loss that keeps data", fault: testfault.LoseRequest, luck: testdisk.Luck{Data: true}},
		mishap{name: "kill", fault: testfault.LoseRequest, luck: testdisk.Luck{Names: true, Data: true}})
}

func TestFailureAtEveryStepStillMakesOneFile(t *testing.T) {
	endureAll(t,
		mishap{name: "a lost reply", fault: testfault.LoseReply, steps: 1},
		mishap{name: "two lost replies", fault: testfault.LoseReply, steps: 2},
		mishap{name: "two lost requests", fault: testfault.LoseRequest, steps: 2})
}

type unsyncedNames struct{ *testdisk.Disk }

func (unsyncedNames) SyncDir(string) error { return nil }

type unsyncedData struct{ *testdisk.Disk }

type unsyncedFile struct{ diskblob.File }

func (d unsyncedData) OpenFile(name string, flag int) (diskblob.File, error) {
	file, err := d.Disk.OpenFile(name, flag)
	return unsyncedFile{file}, err
}

func (unsyncedFile) Sync() error { return nil }

func TestPowerLossCatchesAMissingSync(t *testing.T) {
	for name, flow := range flows {
		for _, m := range []mishap{
			{name: "folders", disk: func(d *testdisk.Disk) diskblob.FS { return unsyncedNames{d} }},
			{name: "files", disk: func(d *testdisk.Disk) diskblob.FS { return unsyncedData{d} }},
		} {
			m.fault = testfault.LoseRequest
			if endureEveryStep(t, flow, m) == nil {
				t.Errorf("%s passes without syncing %s", name, m.name)
			}
		}
	}
}

func TestInterruptedMergeIsFinishedUnasked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, disk := inMemory(t, upload.Options{})
		data := content(1, 20)
		id := create(t, n, upload.Spec{Size: 20}, data[:10])
		disk.Before = func(op testdisk.Op) error {
			if op == testdisk.Rename {
				return testfault.ErrInjected
			}
			return nil
		}
		if appendAt(t, n, id, 10, data[10:]) == nil {
			t.Fatal("success was shown before the file existed")
		}
		n = uploadtest.On(t, n.Store, uploadtest.OnDisk(t, disk.Crash(testdisk.Luck{})), upload.Options{})
		wantError(t, n.CheckFile(id, data), upload.ErrUnfinished)
		n.Start()
		synctest.Wait()
		n.WantFile(id, data)
		must(t, n.CheckTotals(1, 1))
	})
}
