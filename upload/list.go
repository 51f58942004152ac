package upload

import (
	"cmp"
	"context"
	"slices"

	"github.com/onceward/onceward/store"
)

const (
	defaultPage = 100
	// maxExamined bounds the records that one page reads to find those that match.
	maxExamined = 5000
)

// A Filter selects a page of uploads. A field that is empty keeps all.
type Filter struct {
	// State keeps only the uploads in that state.
	State State
	// Tenant keeps only that tenant's.
	Tenant string
	// Name keeps only those whose [Metadata.FileName] it is, in any letter case.
	Name string
	// Files keeps only finished files, which parts are not.
	Files bool
	// Cursor continues after an earlier page.
	Cursor store.Cursor
	// Limit is as in [store.Query].
	Limit int
}

func (f Filter) keeps(r *record) bool {
	return (f.State == "" || f.State == r.state) && (f.Tenant == "" || f.Tenant == r.tenant) && (!f.Files || r.isFile())
}

// A Page is part of a listing, newest first. It can be short, even empty, before
// the end: only an empty Next marks the last.
type Page struct {
	Uploads []Upload
	Next    store.Cursor
}

// List returns a page of uploads. One that cannot be read is logged and left out.
func (s *Service) List(ctx context.Context, filter Filter) (Page, error) {
	lane, err := listLane(filter.State)
	switch {
	case err != nil:
	case filter.Limit < 0 || filter.Limit > store.MaxPage:
		err = refuse(ErrInvalid, "a page has 1 to %d uploads, not %d", store.MaxPage, filter.Limit)
	case filter.Name != "":
		lane, err = nameLane(filter.Name), s.records.migrate(ctx)
	case filter.Tenant != "":
		lane, err = tenantLane(filter.Tenant), s.records.migrate(ctx)
	}
	if err != nil {
		return Page{}, err
	}
	limit, page, examined := cmp.Or(filter.Limit, defaultPage), Page{Uploads: []Upload{}}, 0
	query := store.Query{Lane: lane, Descending: true, Cursor: filter.Cursor, Limit: min(max(limit, defaultPage/2)+1, store.MaxPage)}
	for stored, err := range s.records.store.ScanAll(ctx, query) {
		if err != nil {
			return Page{}, err
		}
		if len(page.Uploads) == limit || examined == maxExamined {
			return page, nil
		}
		at, _ := stored.Time(lane)
		page.Next, examined = store.LaneCursor(at, stored.Key), examined+1
		if r, err := decode(stored); err != nil {
			s.options.Logger.ErrorContext(ctx, "an upload is left out of a list", "error", err)
		} else if filter.keeps(r) {
			page.Uploads = append(page.Uploads, s.snapshot(r))
		}
	}
	return Page{Uploads: page.Uploads}, nil
}

// Count returns about how many uploads are in a state, or in any if it is
// empty, counting no further than limit.
func (s *Service) Count(ctx context.Context, state State, limit int) (int, error) {
	lane, err := listLane(state)
	if err != nil {
		return 0, err
	}
	return s.records.store.Count(ctx, lane, limit)
}

// CountFaults is [Service.Count] of the failed uploads, without those that
// [Options.Check] refused, since nothing went wrong with them.
func (s *Service) CountFaults(ctx context.Context, limit int) (int, error) {
	return s.records.store.Count(ctx, faultLane, limit)
}

func listLane(state State) (string, error) {
	switch {
	case state == "":
		return allLane, nil
	case slices.Contains(States(), state):
		return stateLane(state), nil
	}
	return "", refuse(ErrInvalid, "the state is one of %v, not %.40q", States(), state)
}
