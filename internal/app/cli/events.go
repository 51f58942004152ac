package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/internal/app/admin/adminapi"
)

var eventKind = kind[adminapi.Event]{
	path:   "events",
	states: []string{"pending", "delivered", "dead", "conflict", "dismissed", "unmatched"},
	header: []string{"ID", "STATE", "TYPE", "SOURCE", "ORDER", "AMOUNT", "ATTEMPTS", "RECEIVED"},
	row: func(e adminapi.Event) []string {
		return []string{e.ID, string(e.State), e.Type, e.Source, e.Order, e.AmountText, strconv.Itoa(e.AttemptCount), localTime(e.Received)}
	},
	details: describeEvent,
}

func eventFilters() []filter {
	return []filter{
		{"order", "only those of an `ORDER` number"},
		{"source", "only those of a `SOURCE`"},
		{"type", "only those of a `TYPE`, such as payment.succeeded or 'refund.*'"},
		{"merchant", "only those of a `MERCHANT`"},
		{"destination", "only those for a `DESTINATION`; --state is then their state there"},
		{"from", fromUsage}, {"until", untilUsage}, {"zone", zoneUsage}, {"by", byUsage},
	}
}

func newEventsCommand() *cobra.Command {
	list := func() *cobra.Command { return eventKind.listVerb(eventFilters()...) }
	return adminNoun("events", "Find, inspect and redeliver events", list,
		eventKind.findVerb("Find events by order, transaction or refund number, business key or id", foundEvents),
		eventKind.showVerb("Show an event with its receipts and attempts"),
		adminVerb("story NUMBER", "Tell all that is known of an order, by its order, transaction or refund number", exactly(1), tellStories),
		newTotalsCommand(), newExportCommand(), newRedeliverCommand(), newDismissCommand(), newSettleCommand(),
		adminVerb("refused", "List the notices that were refused, by source and cause", exactly(0), listRefusals))
}

func foundEvents(c call, found adminapi.Found) adminapi.Page[adminapi.Event] {
	if found.MoreEvents {
		c.note("The order may have more events: list them with --order.")
	}
	return adminapi.Page[adminapi.Event]{Items: found.Events, Unreadable: found.Unreadable}
}

func listRefusals(c call) error {
	var page adminapi.Page[adminapi.Refusal]
	if err := c.Get(c.context(), "refusals", nil, &page); err != nil {
		return err
	}
	rows := [][]string{{"SOURCE", "CAUSE", "COUNT", "LATEST", "FROM", "DETAIL"}}
	for _, refusal := range page.Items {
		latest := refusal.Latest[0]
		rows = append(rows, []string{refusal.Source, refusal.Cause, strconv.FormatUint(refusal.Count, 10), localTime(latest.At), latest.Remote, latest.Detail})
	}
	return c.print(page, func(s *sheet) { s.table(rows) })
}

func describeEvent(s *sheet, e adminapi.Event) {
	s.facts([][]string{
		{"ID", e.ID}, {"State", string(e.State)}, {"Conflicts with", e.ConflictsWith}, {"Held because", e.Held}, {"Became", e.ReplacedBy},
		{"Type", e.Type}, {"Key", e.Key},
		{"Source", e.Source}, {"Provider", e.Provider}, {"Mode", modeOf(e.Live)}, {"Merchant", e.Merchant}, {"Order", e.Order},
		{"Transaction", e.Transaction}, {"Refund", e.Refund}, {"Amount", e.AmountText}, {"Received", localTime(e.Received)},
		{"Repeats", strconv.Itoa(e.Repeats)}, {"Attempts", strconv.Itoa(e.AttemptCount)}, {"Next attempt", localTime(e.NextAttempt)},
	})
	if len(e.Deliveries) > 0 {
		s.heading("Deliveries")
		s.table(deliveryRows(e))
	}
	if e.Pruned {
		s.heading("Retention has passed, so its data, receipts and attempts are gone.")
	}
	s.heading("Timeline")
	s.table(timeline(e))
	if data, err := json.MarshalIndent(e.Data, "", "  "); err == nil && len(e.Data) > 0 {
		s.heading("Data")
		s.lines(string(data))
	}
}

func deliveryRows(e adminapi.Event) (rows [][]string) {
	for _, d := range e.Deliveries {
		reasons := map[event.Waiting]string{
			event.ForEarlierEvent: "waits for " + d.Behind + ", an earlier event of its order",
			event.ForOutage:       "waits for the destination to answer",
			event.ForDestination:  "waits for a node that has this destination",
		}
		rows = append(rows, []string{"  " + d.Destination, string(d.State), cmp.Or(reasons[d.WaitingFor], d.LastError)})
	}
	return rows
}

func timeline(e adminapi.Event) (rows [][]string) {
	type moment struct {
		at           time.Time
		what, detail string
	}
	var moments []moment
	for _, receipt := range e.Receipts {
		moments = append(moments, moment{receipt.At, "received", cmp.Or(receipt.Remote, receipt.Source)})
	}
	for _, attempt := range e.Attempts {
		if attempt.Error == "" {
			moments = append(moments, moment{attempt.At, "delivered", fmt.Sprintf("to %s in %d ms", attempt.Destination, attempt.Milliseconds)})
		} else {
			moments = append(moments, moment{attempt.At, "failed", "at " + attempt.Destination + ": " + attempt.Error})
		}
	}
	for _, action := range e.Actions {
		detail := fmt.Sprintf("by %s; it was %s", cmp.Or(action.By, "a program"), action.Was)
		if action.Destination != "" {
			detail += " at " + action.Destination
		}
		moments = append(moments, moment{action.At, string(action.Kind), detail})
	}
	for _, conflict := range e.Conflicts {
		moments = append(moments, moment{conflict.Received, "contradicted", fmt.Sprintf("by %s (%s), which is now %s", conflict.ID, conflict.AmountText, conflict.State)})
	}
	slices.SortStableFunc(moments, func(a, b moment) int { return a.at.Compare(b.at) })
	for _, m := range moments {
		rows = append(rows, []string{"  " + localTime(m.at), m.what, m.detail})
	}
	return rows
}
