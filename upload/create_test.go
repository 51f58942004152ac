package upload_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/internal/testkit/testfault"
	"github.com/onceward/onceward/upload"
	"github.com/onceward/onceward/upload/internal/uploadtest"
)

func TestRepeatedCreationFindsTheSameUpload(t *testing.T) {
	data := content(1, 1000)
	for _, sent := range []int{0, 400, 1000} {
		t.Run(fmt.Sprint(sent, " bytes"), func(t *testing.T) {
			n := uploadtest.New(t, upload.Options{})
			spec := upload.Spec{Tenant: tenant, Key: "k", Size: 1000}
			id := create(t, n, spec, data[:sent])
			again, err := n.Create(t.Context(), spec, body(data[:sent]))
			if err != nil || again.ID != id || !again.Repeat || again.Offset != int64(sent) {
				t.Fatalf("got %+v, %v", again, err)
			}
			create(t, n, spec, data) // A repeat that gets further carries on.
			n.WantFile(id, data)
			n.WantTotals(1, 1)
		})
	}
}

func TestCreationsAtOnceMakeOneFile(t *testing.T) {
	n, data := uploadtest.New(t, upload.Options{}), content(1, 100_000)
	ids := make([]string, 32)
	var group errgroup.Group
	for i := range ids {
		group.Go(func() error {
			created, err := n.Create(t.Context(), upload.Spec{Tenant: tenant, Key: "k", Size: 100_000}, body(data))
			ids[i] = created.ID
			if err == nil && created.State != upload.Completed {
				err = fmt.Errorf("a caller was answered in the state %s", created.State)
			}
			return err
		})
	}
	must(t, group.Wait())
	ids = slices.Compact(ids)
	if len(ids) != 1 {
		t.Fatalf("ids are %q", ids)
	}
	n.WantFile(ids[0], data)
	n.WantTotals(1, 1)
}

func TestKeyWithAnotherFileIsRefused(t *testing.T) {
	n, data := uploadtest.New(t, upload.Options{}), content(1, 100)
	first := upload.Spec{Tenant: tenant, Key: "k", Size: 100, Metadata: upload.Metadata{{Key: "a", Value: "1"}, {Key: "b"}}}
	id := create(t, n, first, data[:50])
	for _, change := range []func(*upload.Spec){
		func(s *upload.Spec) { s.Size++ },
		func(s *upload.Spec) { s.Metadata = s.Metadata[:1] },
		func(s *upload.Spec) { s.SHA256 = uploadtest.Sum(data) },
		func(s *upload.Spec) { s.Partial = true },
		func(s *upload.Spec) { s.ChunkSize = 10 },
	} {
		spec := first
		change(&spec)
		_, err := n.Create(t.Context(), spec, upload.Body{})
		wantError(t, err, upload.ErrMismatch)
	}
	for range 2 { // Unfinished, and then finished.
		_, err := n.Create(t.Context(), first, body(content(2, 100)))
		wantError(t, err, upload.ErrMismatch)
		slices.Reverse(first.Metadata)
		create(t, n, first, data)
	}
	n.WantFile(id, data)
}

func TestWrongFileDigestFailsAndRestartsAreLimited(t *testing.T) {
	n, data := uploadtest.New(t, upload.Options{}), content(1, 100)
	spec := upload.Spec{Tenant: tenant, Key: "k", Size: 100, SHA256: uploadtest.Sum(data)}
	seen := map[string]bool{}
	for range 1 + upload.MaxRestarts {
		created, err := n.Create(t.Context(), spec, body(content(2, 100)))
		wantError(t, err, upload.ErrFailed)
		_, _, err = n.Open(t.Context(), tenant, created.ID)
		wantError(t, err, upload.ErrFailed)
		if u := inspect(t, n, created.ID); u.State != upload.Failed || seen[u.ID] {
			t.Fatalf("got %+v", u)
		}
		seen[created.ID] = true
	}
	_, err := n.Create(t.Context(), spec, body(data))
	wantError(t, err, upload.ErrRestarts)
	n.WantTotals(0, 0)
}

func TestKeyOfACancelledUploadStartsAnother(t *testing.T) {
	n, data := uploadtest.New(t, upload.Options{AllowDelete: true}), content(1, 100)
	spec := upload.Spec{Key: "k", Size: 100}
	seen := map[string]bool{}
	for _, sent := range []int{50, 100, 0, 50, 50, 100} {
		id := create(t, n, spec, data[:sent])
		if seen[id] {
			t.Fatal("the cancelled upload came back")
		}
		seen[id] = true
		must(t, n.Terminate(t.Context(), tenant, id))
		wantError(t, appendAt(t, n, id, sent, nil), upload.ErrGone)
	}
	n.WantTotals(0, 2)
}

func TestFinishedFileIsKeptFromClientsAndCancel(t *testing.T) {
	n, data := uploadtest.New(t, upload.Options{}), content(1, 100)
	id := create(t, n, upload.Spec{Size: 100}, data)
	wantError(t, n.Terminate(t.Context(), tenant, id), upload.ErrForbidden)
	_, err := n.Cancel(t.Context(), id)
	wantError(t, err, upload.ErrForbidden)
	n.WantFile(id, data)
	_, err = n.Delete(t.Context(), id)
	must(t, err)
	n.WantTotals(0, 1)
}

func TestConcatenationIsRecognisedByItsParts(t *testing.T) {
	n, a, b := uploadtest.New(t, upload.Options{}), content(1, 200_000), content(2, 50)
	first := create(t, n, upload.Spec{Partial: true, Size: 200_000}, a)
	empty := create(t, n, upload.Spec{Partial: true}, nil)
	second := create(t, n, upload.Spec{Partial: true, Size: 50}, b[:10])
	spec := upload.Spec{Tenant: tenant, Parts: []string{first, empty, second, first}}
	_, err := n.Create(t.Context(), spec, upload.Body{})
	wantError(t, err, upload.ErrInvalid)
	must(t, appendAt(t, n, second, 10, b[10:]))

	id, other := create(t, n, spec, nil), create(t, n, upload.Spec{Parts: []string{second}}, nil)
	for _, part := range spec.Parts {
		must(t, n.Terminate(t.Context(), tenant, part))
	}
	if again := create(t, n, spec, nil); again != id {
		t.Errorf("the repeat made %s beside %s", again, id)
	}
	wantError(t, appendAt(t, n, id, 400_050, nil), upload.ErrForbidden)
	n.WantFile(id, slices.Concat(a, b, a))
	n.WantFile(other, b)
	n.WantTotals(2, 2)
}

func TestTenantsAreApart(t *testing.T) {
	n, ctx := uploadtest.New(t, upload.Options{AllowDelete: true}), t.Context()
	id := create(t, n, upload.Spec{Key: "k", Size: 1, Partial: true}, []byte("a"))
	var errs [7]error
	_, errs[0] = n.Get(ctx, "rival", id)
	_, errs[1] = n.Resume(ctx, "rival", id, upload.AtLength)
	_, errs[2] = n.Append(ctx, "rival", id, 1, unknown, upload.Body{})
	_, errs[3] = n.PutChunk(ctx, "rival", id, 0, upload.Body{})
	_, _, errs[4] = n.Open(ctx, "rival", id)
	errs[5] = n.Terminate(ctx, "rival", id)
	_, errs[6] = n.Create(ctx, upload.Spec{Tenant: "rival", Parts: []string{id}}, upload.Body{})
	for _, err := range errs {
		wantError(t, err, upload.ErrNotFound)
	}
	if own, err := n.Create(ctx, upload.Spec{Tenant: "rival", Key: "k", Size: 7}, upload.Body{}); err != nil || own.ID == id || own.Repeat {
		t.Errorf("got %+v, %v", own, err)
	}
}

func TestLimitsHoldAtTheirEdges(t *testing.T) {
	n := uploadtest.New(t, upload.Options{MaxSize: 20_000})
	part := create(t, n, upload.Spec{Partial: true}, nil)
	large := create(t, n, upload.Spec{Partial: true, Size: 10_000}, content(1, 10_000))
	for name, test := range map[string]struct {
		spec func(over int) upload.Spec
		want error
	}{
		"size":   {func(over int) upload.Spec { return upload.Spec{Size: int64(20_000 + over)} }, upload.ErrTooLarge},
		"chunks": {func(over int) upload.Spec { return upload.Spec{Size: int64(upload.MaxChunks + over), ChunkSize: 1} }, upload.ErrInvalid},
		"tenant": {func(over int) upload.Spec { return upload.Spec{Tenant: strings.Repeat("t", upload.MaxTenant+over)} }, upload.ErrInvalid},
		"metadata": {func(over int) upload.Spec {
			return upload.Spec{Metadata: upload.Metadata{{Key: "k", Value: strings.Repeat("v", upload.MaxMetadata-1+over)}}}
		}, upload.ErrInvalid},
		"parts": {func(over int) upload.Spec {
			return upload.Spec{Tenant: tenant, Parts: slices.Repeat([]string{part}, upload.MaxParts+over)}
		}, upload.ErrInvalid},
		"size of parts": {func(over int) upload.Spec {
			return upload.Spec{Tenant: tenant, Parts: slices.Repeat([]string{large}, 2+over)}
		}, upload.ErrTooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := n.Create(t.Context(), test.spec(0), upload.Body{})
			must(t, err)
			_, err = n.Create(t.Context(), test.spec(1), upload.Body{})
			wantError(t, err, test.want)
		})
	}
}

func TestDeferredLengthIsHeldToTheLimit(t *testing.T) {
	n, data := uploadtest.New(t, upload.Options{MaxSize: 100}), content(1, 101)
	id := create(t, n, upload.Spec{Size: unknown}, data[:60])
	_, err := n.Append(t.Context(), tenant, id, 60, 101, upload.Body{})
	wantError(t, err, upload.ErrTooLarge)
	wantError(t, appendAt(t, n, id, 60, data[60:]), upload.ErrTooLarge)
	streamed := appendStream(t, n, id, 60)
	streamed.send(data[60:90])
	wantError(t, streamed.finish(data[90:]), upload.ErrTooLarge)
	_, err = n.Append(t.Context(), tenant, id, 60, 59, upload.Body{})
	wantError(t, err, upload.ErrInvalid)
	_, err = n.Append(t.Context(), tenant, id, 60, 60, upload.Body{})
	must(t, err)
	n.WantFile(id, data[:60])
}

func TestQuotaCountsOnlyWhatIsUnfinished(t *testing.T) {
	n := uploadtest.New(t, upload.Options{MaxUnfinished: 100})
	id := create(t, n, upload.Spec{Key: "k", Size: 60}, nil)
	deferred := create(t, n, upload.Spec{Size: unknown}, content(1, 30))
	wantError(t, appendAt(t, n, deferred, 30, content(1, 11)), upload.ErrQuota)
	_, err := n.Append(t.Context(), tenant, deferred, 30, 41, upload.Body{})
	wantError(t, err, upload.ErrQuota)
	create(t, n, upload.Spec{Size: 10}, nil)
	_, err = n.Create(t.Context(), upload.Spec{Tenant: tenant, Size: 1}, upload.Body{})
	wantError(t, err, upload.ErrQuota)

	_, err = n.Create(t.Context(), upload.Spec{Tenant: "other", Size: 100}, upload.Body{})
	must(t, err)
	if create(t, n, upload.Spec{Key: "k", Size: 60}, content(1, 60)) != id {
		t.Error("a repeat at the quota made another upload")
	}
	create(t, n, upload.Spec{Size: 60}, nil)
}

func TestRefusalAtTheQuotaDoesNotReadEveryUpload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // Time stands still, so no periodic count falls due.
		const uploads = 2000
		n, _ := inMemory(t, upload.Options{MaxUnfinished: uploads})
		ids := make([]string, uploads)
		for i := range ids {
			ids[i] = create(t, n, upload.Spec{Size: 1}, nil)
		}
		refuse := func() {
			_, err := n.Create(t.Context(), upload.Spec{Tenant: tenant, Size: 1}, upload.Body{})
			wantError(t, err, upload.ErrQuota)
		}
		if allocations := testing.AllocsPerRun(20, refuse); allocations > uploads/10 {
			t.Errorf("a refusal makes %v allocations", allocations)
		}

		must(t, appendAt(t, n, ids[0], 0, []byte{1}))
		must(t, n.Terminate(t.Context(), tenant, ids[1]))
		create(t, n, upload.Spec{Size: 2}, nil)
		refuse()
	})
}

func TestAnUnreadableUploadHidesNoOther(t *testing.T) {
	n := uploadtest.New(t, upload.Options{})
	bad, good := create(t, n, upload.Spec{Size: 2}, nil), create(t, n, upload.Spec{Size: 2}, nil)
	for stored, err := range n.Store.WalkAll(t.Context(), "u") {
		must(t, err)
		if bytes.Contains(stored.Value, []byte(bad)) {
			testfault.MakeUnreadable(t, n.Store, stored.Key)
		}
	}

	if page, err := n.List(t.Context(), upload.Filter{}); err != nil || len(page.Uploads) != 1 || page.Uploads[0].ID != good {
		t.Errorf("listed %v, %v", page.Uploads, err)
	}
}

func TestOperatorsListCountAndCancel(t *testing.T) {
	n := uploadtest.New(t, upload.Options{}).Start()
	create(t, n, upload.Spec{}, nil)
	create(t, n, upload.Spec{Size: 2}, nil)
	running := create(t, n, upload.Spec{Size: 2}, []byte("a"))

	view, err := upload.New(n.Store, nil, upload.Options{})
	must(t, err)
	for state, want := range map[upload.State]int{"": 3, upload.Completed: 1, upload.Created: 1, upload.Uploading: 1, upload.Failed: 0} {
		page, err := view.List(t.Context(), upload.Filter{State: state})
		must(t, err)
		if count, err := view.Count(t.Context(), state, 10); err != nil || count != want || len(page.Uploads) != want {
			t.Errorf("%q: listed %d and counted %d, %v; want %d", state, len(page.Uploads), count, err, want)
		}
	}
	_, err = view.Create(t.Context(), upload.Spec{}, upload.Body{})
	wantError(t, err, upload.ErrOtherBlobs)
	_, err = view.Cancel(t.Context(), running)
	must(t, err)
	n.WantTotals(1, 1)
}

func TestKeyStillFindsAFileThatTheApplicationMoved(t *testing.T) {
	n, data := uploadtest.New(t, upload.Options{}), content(1, 100)
	spec := upload.Spec{Tenant: tenant, Key: "k", Size: 100}
	id := create(t, n, spec, data)
	must(t, n.Place.Store.Delete(t.Context(), id))
	_, _, err := n.Open(t.Context(), tenant, id)
	wantError(t, err, upload.ErrGone)
	for _, node := range []*uploadtest.Node{n, uploadtest.On(t, n.Store, uploadtest.Blobs(t), upload.Options{})} {
		if create(t, node, spec, data) != id || create(t, node, spec, data[:10]) != id {
			t.Error("the key made another upload")
		}
		_, err = node.Create(t.Context(), spec, upload.Body{Reader: bytes.NewReader(content(2, 100))})
		wantError(t, err, upload.ErrMismatch)
	}
}
