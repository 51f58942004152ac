package admin

import (
	"cmp"
	"maps"
	"math/big"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/store"
)

// quickPages is how many pages a quick total reads.
const quickPages = 2

func (a *API) showTotals(r *http.Request) (totals adminapi.Totals, err error) {
	filter, _, err := filterOf(selectionOf(r))
	if err != nil {
		return totals, err
	}
	quick, err := flag(r, "quick")
	if err != nil {
		return totals, err
	}
	totals.From, totals.Until, totals.AsOf = filter.From, filter.Until, time.Now().UTC()
	filter.Brief, filter.Limit = true, store.MaxPage
	sums, pages := sums{}, 0
	err = a.Events.ForEachPage(r.Context(), filter, func(page event.Page) (more bool) {
		for _, entry := range page.Entries {
			sums.add(&entry.Event)
			if !counts(&entry.Event) {
				totals.LeftOut++
			}
		}
		totals.Count.Value += len(page.Entries)
		totals.Unreadable += len(page.Unreadable)
		totals.Count.More = page.Next != ""
		pages++
		return !quick || pages < quickPages
	})
	totals.Sums, totals.Net = sums.list(), sums.net().list()
	return totals, err
}

// counts reports whether an event stands for money of its own. A conflict is a
// second account of the same money, and a held notice that is let through becomes
// another event.
func counts(e *event.Event) bool { return e.ConflictsWith == "" && e.Held == "" }

// sums keeps types apart, since a payment, its refund and its closing each have an amount.
type sums map[sumKey]*adminapi.Sum

type sumKey struct {
	currency, eventType string
	live                bool
}

func (s sums) add(e *event.Event) {
	if e.Amount != nil && counts(e) {
		s.grow(sumKey{strings.ToUpper(e.Amount.Currency), e.Type, e.Live}, 1, big.NewInt(e.Amount.Minor))
	}
}

func (s sums) grow(key sumKey, count int, minor *big.Int) {
	if s[key] == nil {
		s[key] = &adminapi.Sum{Currency: key.currency, Live: key.live, Type: key.eventType, Minor: new(big.Int)}
	}
	s[key].Count += count
	s[key].Minor.Add(s[key].Minor, minor)
}

func (s sums) net() sums {
	net := sums{}
	for key, sum := range s {
		switch whole := (sumKey{currency: key.currency, live: key.live}); key.eventType {
		case event.PaymentSucceeded:
			net.grow(whole, sum.Count, sum.Minor)
		case event.RefundSucceeded:
			net.grow(whole, sum.Count, new(big.Int).Neg(sum.Minor))
		}
	}
	return net
}

func (s sums) list() []adminapi.Sum {
	test := map[bool]int{false: 1}
	keys := slices.SortedFunc(maps.Keys(s), func(a, b sumKey) int {
		return cmp.Or(test[a.live]-test[b.live], cmp.Compare(a.currency, b.currency), cmp.Compare(a.eventType, b.eventType))
	})
	return convert(keys, func(key sumKey) adminapi.Sum {
		sum := *s[key]
		sum.Text = decimal(sum.Minor.String(), sum.Currency) + " " + sum.Currency
		return sum
	})
}
