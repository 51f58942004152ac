package admin

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/internal/app/admin/language"
	"github.com/onceward/onceward/paymentcheck"
	"github.com/onceward/onceward/store"
)

// differenceSelection names the parameters that pick differences.
const differenceSelection = "statement&state&kind&source&order"

func differenceFilter(r *http.Request) (paymentcheck.DifferenceFilter, error) {
	l, err := parseListing(r, stateNames(paymentcheck.DifferenceStates())...)
	return paymentcheck.DifferenceFilter{
		Statement: parameter(r, "statement"), State: paymentcheck.DifferenceState(l.state), Kind: paymentcheck.Kind(parameter(r, "kind")),
		Source: parameter(r, "source"), Order: parameter(r, "order"), Paging: l.paging(),
	}, err
}

func (a *API) listDifferences(r *http.Request) (none adminapi.Page[adminapi.Difference], err error) {
	filter, err := differenceFilter(r)
	if err != nil {
		return none, err
	}
	page, err := a.Checks.ListDifferences(r.Context(), filter)
	return pageOf(page.Items, page.Next, differenceOf), err
}

func (a *API) showDifference(r *http.Request) (adminapi.Difference, error) {
	difference, err := a.Checks.GetDifference(r.Context(), r.PathValue("id"))
	return differenceOf(difference), err
}

func (a *API) explainDifference(r *http.Request) (adminapi.Done, error) {
	var why adminapi.Explaining
	if err := decode(r, &why, smallBody); err != nil {
		return adminapi.Done{}, err
	}
	return a.act(r, "explain", a.Checks.Explain(r.Context(), r.PathValue("id"), actorOf(r).Name, why.Note))
}

func (a *API) explainStatement(r *http.Request) (done adminapi.Explained, err error) {
	var why adminapi.Explaining
	if err := decode(r, &why, smallBody); err != nil {
		return done, err
	}
	done.Count, err = a.Checks.ExplainStatement(r.Context(), r.PathValue("id"), actorOf(r).Name, why.Note)
	a.audit(r, "explain-statement", err, "id", r.PathValue("id"), "count", done.Count)
	return done, err
}

func differenceOf(d paymentcheck.Difference) adminapi.Difference {
	text := func(amount event.Amount) string {
		if amount.Currency == "" {
			return ""
		}
		return amountText(&amount)
	}
	return adminapi.Difference{
		ID: d.ID, Statement: d.Statement, Source: d.Source, Kind: string(d.Kind), State: string(d.State), Line: d.Line,
		Type: d.Type, Merchant: d.Merchant, Order: d.Order, Transaction: d.Transaction, Refund: d.Refund, Time: d.Time.UTC(),
		StatementAmount: d.Listed, StatementAmountText: text(d.Listed), EventAmount: d.Booked, EventAmountText: text(d.Booked),
		Event: d.Event, BeforeUse: d.BeforeUse, Note: d.Note, LastError: d.LastError, Found: d.Found.UTC(),
		Explanation: adminapi.Explanation{By: d.Explanation.By, Note: d.Explanation.Note, At: d.Explanation.At.UTC()},
	}
}

// exportDifferences streams a selection as CSV for a spreadsheet.
func (a *API) exportDifferences(w http.ResponseWriter, r *http.Request) {
	zone, err := adminapi.ParseZone(cmp.Or(parameter(r, "zone"), "+08:00")) // That of the statements.
	if err != nil {
		a.refuse(w, r, badRequest("%v", err))
		return
	}
	a.export(w, r, "differences", differenceHeader(zone), func(write func([][]string) bool) error {
		filter, err := differenceFilter(r)
		if err == nil && filter.Statement != "" { // A wrong id must not look like a statement with no differences.
			_, err = a.Checks.GetReport(r.Context(), filter.Statement)
		}
		if err != nil {
			return err
		}
		filter.Limit = store.MaxPage
		for {
			page, err := a.Checks.ListDifferences(r.Context(), filter)
			if err != nil {
				return err
			}
			rows := convert(page.Items, func(d paymentcheck.Difference) []string { return differenceRow(d, zone, languageOf(r)) })
			if !write(rows) || page.Next == "" {
				return nil
			}
			filter.Cursor = page.Next
		}
	})
}

func differenceHeader(zone *time.Location) []language.Text {
	return []language.Text{
		language.Say("Happened ({0})", zone), language.Say("Kind"), language.Say("State"), language.Say("Type"), language.Say("Source"),
		language.Say("Merchant"), language.Say("Order"), language.Say("Transaction"), language.Say("Refund"),
		language.Say("Amount in the statement"), language.Say("Currency in the statement"), language.Say("Amount in the event"), language.Say("Currency in the event"),
		language.Say("Note"), language.Say("Explained by"), language.Say("Explanation"), language.Say("Event id"), language.Say("Difference id"),
	}
}

func differenceRow(d paymentcheck.Difference, zone *time.Location, tag language.Tag) []string {
	number := func(amount event.Amount) string {
		if amount.Currency == "" {
			return ""
		}
		return decimal(strconv.FormatInt(amount.Minor, 10), amount.Currency)
	}
	return []string{
		d.Time.In(zone).Format(time.DateTime), string(d.Kind), string(d.State), d.Type, textCell(d.Source),
		textCell(d.Merchant), textCell(d.Order), textCell(d.Transaction), textCell(d.Refund),
		number(d.Listed), textCell(d.Listed.Currency), number(d.Booked), textCell(d.Booked.Currency),
		textCell(language.Message(tag, d.Note)), textCell(d.Explanation.By), textCell(d.Explanation.Note), d.Event, d.ID,
	}
}
