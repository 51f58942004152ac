package admin

import (
	"context"
	"slices"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/inbox"
	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/paymentcheck"
)

// orderChecks are the expectations and the differences from statements that name an order number.
type orderChecks struct {
	expected    []paymentcheck.Expected
	differences []paymentcheck.Difference
	more        bool
}

func (a *API) checksOf(ctx context.Context, order string) (checks orderChecks, err error) {
	paging := paymentcheck.Paging{Limit: maxStoryEvents}
	expected, err := a.Checks.ListExpected(ctx, paymentcheck.ExpectedFilter{Order: order, Paging: paging})
	if err != nil {
		return checks, err
	}
	checks.expected, checks.more = expected.Items, expected.Next != ""
	slices.Reverse(checks.expected)
	// Pending ones are listed only on request.
	for _, state := range []paymentcheck.DifferenceState{"", paymentcheck.Pending} {
		page, err := a.Checks.ListDifferences(ctx, paymentcheck.DifferenceFilter{Order: order, State: state, Paging: paging})
		if err != nil {
			return checks, err
		}
		checks.differences, checks.more = append(checks.differences, page.Items...), checks.more || page.Next != ""
	}
	return checks, nil
}

// addChecks puts expectations and differences in their orders' stories. One for the
// number that was asked about starts a story of its own, if its order has no event.
func (a *API) addChecks(ctx context.Context, stories *adminapi.Stories, number string) error {
	orders := []string{number}
	for _, story := range stories.Orders {
		for _, name := range namesOfStory(&story) {
			if len(orders) < maxStoryNumbers && !slices.Contains(orders, name.number) {
				orders = append(orders, name.number)
			}
		}
	}
	for _, order := range orders {
		checks, err := a.checksOf(ctx, order)
		if err != nil {
			return err
		}
		stories.More = stories.More || checks.more
		for _, x := range checks.expected {
			if story := storyFor(stories, event.Event{Source: x.Source, Merchant: x.Merchant, Order: order}, order == number); story != nil {
				story.Expected = append(story.Expected, expectedOf(x))
			}
		}
		for _, d := range checks.differences {
			if story := storyFor(stories, event.Event{Source: d.Source, Merchant: d.Merchant, Order: order, Transaction: d.Transaction}, order == number); story != nil {
				story.Differences = append(story.Differences, differenceOf(d))
			}
		}
	}
	for i := range stories.Orders {
		if err := a.addStatements(ctx, &stories.Orders[i]); err != nil {
			return err
		}
	}
	return nil
}

func namesOfStory(story *adminapi.Story) []orderName {
	names := namesOf(&event.Event{Source: story.Source, Merchant: story.Merchant, Order: story.Order})
	for i := range story.Events {
		names = append(names, namesOf(&story.Events[i].Event)...)
	}
	return names
}

// storyFor returns the story of the order that like names, or nil if it has none and may not start one.
func storyFor(stories *adminapi.Stories, like event.Event, start bool) *adminapi.Story {
	name := namesOf(&like)[0]
	for i := range stories.Orders {
		if slices.Contains(namesOfStory(&stories.Orders[i]), name) {
			return &stories.Orders[i]
		}
	}
	if !start {
		return nil
	}
	story := storyOf(nil)
	story.Source, story.Merchant, story.Order, story.Transaction = like.Source, like.Merchant, like.Order, like.Transaction
	stories.Orders = append(stories.Orders, story)
	return &stories.Orders[len(stories.Orders)-1]
}

// addStatements adds the checks of the days on which the order's money moved. A row
// that matches is not stored, so only a check that came after its event, and kept
// every difference, says anything by its silence.
func (a *API) addStatements(ctx context.Context, story *adminapi.Story) error {
	for _, e := range story.Events {
		if !counts(&e.Event) || e.Type != event.PaymentSucceeded && e.Type != event.RefundSucceeded {
			continue
		}
		day, next, _ := adminapi.ParseRange(dateOf(e.Timestamp), dateOf(e.Timestamp), inbox.StatementZone) // A year past 9999 has no statement.
		page, err := a.Checks.ListReports(ctx, paymentcheck.ReportFilter{Source: e.Source, From: day, Until: next, Paging: paymentcheck.Paging{Limit: maxAlike}})
		if err != nil {
			return err
		}
		for _, report := range page.Items {
			told := slices.ContainsFunc(story.Statements, func(other adminapi.Report) bool { return other.ID == report.ID }) ||
				slices.ContainsFunc(story.Differences, func(d adminapi.Difference) bool { return d.Statement == report.ID })
			if !told && report.NotStored == 0 && !report.Checked.Before(e.Received) {
				story.Statements = append(story.Statements, reportOf(report))
			}
		}
	}
	return nil
}
