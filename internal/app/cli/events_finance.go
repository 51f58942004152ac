package cli

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/internal/app/admin/adminapi"
)

// selectionVerb makes a command that takes the filters of a list of events.
func selectionVerb(use, short string, run func(call, url.Values) error) *cobra.Command {
	filters := append(eventFilters(), eventKind.stateFilter())
	command := adminVerb(use, short, exactly(0), func(c call) error {
		query, err := eventKind.query(c, filters)
		if err != nil {
			return err
		}
		return run(c, query)
	})
	addFilters(command, filters)
	return command
}

func newTotalsCommand() *cobra.Command {
	command := selectionVerb("totals", "Count events, and add up their amounts by currency and type", func(c call, query url.Values) error {
		var totals adminapi.Totals
		if err := c.Get(c.context(), "events/totals", query, &totals); err != nil {
			return err
		}
		err := c.print(totals, func(s *sheet) {
			timeText := func(t time.Time) string {
				if t.IsZero() {
					return ""
				}
				return t.Format(time.RFC3339)
			}
			s.facts([][]string{
				{"From", timeText(totals.From)}, {"Before", timeText(totals.Until)},
				{"Events", strconv.Itoa(totals.Count.Value)}, {"Conflicts left out", strconv.Itoa(totals.LeftOut)},
			})
			describeSums(s, totals.Sums, totals.Net)
		})
		return cmp.Or(err, checkReadable(totals.Unreadable))
	})
	command.Example = "  onceward events totals --merchant 1900000001 --from 2026-01-01 --until 2026-01-31"
	return command
}

// checkReadable fails a command that has left unreadable events out of its output,
// so that a script does not mistake the output for complete.
func checkReadable(unreadable int) error {
	if unreadable == 0 {
		return nil
	}
	return fmt.Errorf("this may be incomplete, since %d of the events cannot be read; the server's log has their ids and the cause", unreadable)
}

func describeSums(s *sheet, sums, net []adminapi.Sum) {
	var rows [][]string
	for _, sum := range append(sums, net...) {
		rows = append(rows, []string{"  " + cmp.Or(sum.Type, "net"), modeOf(sum.Live), strconv.Itoa(sum.Count), sum.Text})
	}
	if len(rows) > 0 {
		s.heading("Sums")
		s.table(rows)
	}
}

func modeOf(live bool) string {
	if live {
		return "live"
	}
	return "test"
}

func newExportCommand() *cobra.Command {
	command := selectionVerb("export", "Write events as CSV, for a spreadsheet", func(c call, query url.Values) error {
		if c.json {
			return usagef("an export is CSV; for JSON, use events list --json")
		}
		unreadable, err := c.Export(c.context(), query, c.command.OutOrStdout())
		return cmp.Or(err, checkReadable(unreadable))
	})
	command.Example = "  onceward events export --from 2026-01-01 --until 2026-01-31 --zone Asia/Shanghai > january.csv"
	return command
}

func tellStories(c call) error {
	var stories adminapi.Stories
	if err := c.Get(c.context(), "story", url.Values{"number": {c.args[0]}}, &stories); err != nil {
		return err
	}
	if len(stories.Orders) == 0 && !c.json {
		return cmp.Or(checkReadable(stories.Unreadable), fmt.Errorf("no order has the number %q", c.args[0]))
	}
	if stories.More {
		c.note("There are too many events to show them all, so the sums may be short.")
	}
	err := c.print(stories, func(s *sheet) {
		for _, story := range stories.Orders {
			describeStory(s, story)
		}
	})
	return cmp.Or(err, checkReadable(stories.Unreadable))
}

func describeStory(s *sheet, story adminapi.Story) {
	s.heading("Order " + printable(cmp.Or(story.Order, story.Transaction)))
	s.facts([][]string{{"  Merchant", story.Merchant}, {"  Source", story.Source}, {"  Transaction", story.Transaction}})
	describeSums(s, story.Sums, story.Net)
	for _, x := range story.Expected {
		s.heading("Expected")
		describeExpected(s, x)
	}
	for _, e := range story.Events {
		s.heading(printable(fmt.Sprintf("%s %s (%s) %s", e.Type, e.AmountText, e.State, e.ID)))
		s.table(timeline(e))
		s.table(deliveryRows(e))
	}
	var rows [][]string
	for _, report := range story.Statements {
		rows = append(rows, []string{"  " + report.ID, report.Date, "no difference"})
	}
	for _, d := range story.Differences {
		rows = append(rows, []string{"  " + d.Statement, localTime(d.Time), d.Kind, d.State, d.StatementAmountText, cmp.Or(d.Explanation.Note, d.Note)})
	}
	if len(rows) > 0 {
		s.heading("Statements")
		s.table(rows)
	}
}
