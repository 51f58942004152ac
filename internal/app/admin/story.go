package admin

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/internal/app/admin/adminapi"
)

const (
	// maxStoryEvents bounds the events that are read for one number, and
	// maxStoryNumbers the numbers that are followed.
	maxStoryEvents  = 200
	maxStoryNumbers = 128
)

func (a *API) showStories(r *http.Request) (stories adminapi.Stories, err error) {
	number := unquoted(parameter(r, "number"))
	if number == "" || len(number) > event.MaxField {
		return stories, badRequest("number is an order, transaction or refund number, of at most %d bytes", event.MaxField)
	}
	entries, err := a.relatedEvents(r.Context(), number, &stories)
	if err != nil {
		return stories, err
	}
	// Another merchant's order may have come along, for sharing some other number.
	orders := slices.DeleteFunc(byOrder(entries), func(order []event.Entry) bool {
		return !slices.ContainsFunc(order, func(entry event.Entry) bool {
			return entry.Event.Refund == number || slices.ContainsFunc(namesOf(&entry.Event), func(name orderName) bool { return name.number == number })
		})
	})
	stories.Orders = convert(orders, storyOf)
	err = a.addChecks(r.Context(), &stories, number)
	return stories, err
}

// relatedEvents returns the events with a number, and those that share an order or
// a transaction with them, oldest first. It notes in stories what it had to leave out.
func (a *API) relatedEvents(ctx context.Context, number string, stories *adminapi.Stories) (entries []event.Entry, err error) {
	numbers, seen, unreadable := []string{number}, map[string]bool{}, map[string]bool{}
	for i := 0; i < len(numbers); i++ {
		if i == maxStoryNumbers || len(entries) >= maxStoryEvents {
			stories.More = true
			break
		}
		page, err := a.Events.List(ctx, event.Filter{Number: numbers[i], Limit: maxStoryEvents})
		if err != nil {
			return nil, err
		}
		stories.More = stories.More || page.Next != ""
		for _, id := range page.Unreadable {
			unreadable[id] = true
		}
		for _, entry := range page.Entries {
			if seen[entry.Event.ID] {
				continue
			}
			entries, seen[entry.Event.ID] = append(entries, entry), true
			for _, name := range namesOf(&entry.Event) {
				if len(numbers) <= maxStoryNumbers && !slices.Contains(numbers, name.number) {
					numbers = append(numbers, name.number)
				}
			}
		}
	}
	slices.SortStableFunc(entries, func(a, b event.Entry) int { return a.Received.Compare(b.Received) })
	stories.Unreadable = len(unreadable)
	return entries, nil
}

// An orderName is an order or transaction number, in the account that chose it.
type orderName struct{ account, number string }

func namesOf(e *event.Event) (names []orderName) {
	account := cmp.Or(e.Merchant, e.Source)
	names = append(names, orderName{account, e.Order}, orderName{account, e.Transaction})
	for _, sub := range e.SubOrders {
		names = append(names, orderName{cmp.Or(sub.Merchant, account), sub.Order}, orderName{cmp.Or(sub.Merchant, account), sub.Transaction})
	}
	return slices.DeleteFunc(names, func(name orderName) bool { return name.number == "" })
}

// byOrder puts each event with the first order that has one of its names.
func byOrder(entries []event.Entry) (orders [][]event.Entry) {
	positions := map[orderName]int{}
	for _, entry := range entries {
		names, position := namesOf(&entry.Event), len(orders)
		for _, name := range names {
			if known, ok := positions[name]; ok {
				position = min(position, known)
			}
		}
		if position == len(orders) {
			orders = append(orders, nil)
		}
		orders[position] = append(orders[position], entry)
		for _, name := range names {
			positions[name] = position
		}
	}
	return orders
}

func storyOf(entries []event.Entry) (story adminapi.Story) {
	sums := sums{}
	for _, entry := range entries {
		e := &entry.Event
		story.Order, story.Transaction = cmp.Or(story.Order, e.Order), cmp.Or(story.Transaction, e.Transaction)
		story.Merchant, story.Source = cmp.Or(story.Merchant, e.Merchant), cmp.Or(story.Source, e.Source)
		sums.add(e)
	}
	story.Events, story.Sums, story.Net = convert(entries, eventHistory), sums.list(), sums.net().list()
	return story
}
