package admin

import (
	"encoding/csv"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/internal/app/admin/language"
	"github.com/onceward/onceward/store"
)

// exportEvents streams the events of a selection as CSV for a spreadsheet.
func (a *API) exportEvents(w http.ResponseWriter, r *http.Request) {
	filter, zone, err := filterOf(selectionOf(r))
	if err != nil {
		a.refuse(w, r, err)
		return
	}
	filter.Brief = true
	tag, unreadable := languageOf(r), 0
	w.Header().Set("Trailer", adminapi.UnreadableTrailer)
	a.export(w, r, "events", exportHeader(zone), func(write func([][]string) bool) error {
		filter.Limit = store.MaxPage
		return a.Events.ForEachPage(r.Context(), filter, func(page event.Page) (more bool) {
			rows := convert(page.Entries, func(entry event.Entry) []string { return exportRow(entry, zone, tag) })
			for _, id := range page.Unreadable {
				rows = append(rows, unreadableRow(id, tag))
			}
			unreadable += len(page.Unreadable)
			return write(rows)
		})
	})
	w.Header().Set(adminapi.UnreadableTrailer, strconv.Itoa(unreadable))
}

// export streams what read writes as CSV. The reply starts with the first write, so
// that an error before it is an ordinary refusal. write reports false once the client has gone.
func (a *API) export(w http.ResponseWriter, r *http.Request, name string, header []language.Text, read func(write func([][]string) bool) error) {
	var sheet *csv.Writer
	count := 0
	err := read(func(rows [][]string) bool {
		if sheet == nil {
			sheet = startSheet(w, name+".csv", convert(header, func(title language.Text) string { return title.In(languageOf(r)) }))
		}
		count += len(rows)
		return sheet.WriteAll(rows) == nil
	})
	a.audit(r, "export-"+name, err, "query", r.URL.RawQuery, "rows", count)
	switch {
	case err != nil && sheet != nil:
		panic(http.ErrAbortHandler) // A clean end would pass for the whole list.
	case err != nil:
		a.refuse(w, r, err)
	}
}

func startSheet(w http.ResponseWriter, name string, header []string) *csv.Writer {
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
	w.Write([]byte("\ufeff")) // Without it Excel reads the file in the system's code page.
	sheet := csv.NewWriter(w)
	sheet.UseCRLF = true
	_ = sheet.Write(header) // The next flush reports a failure.
	return sheet
}

func exportHeader(zone *time.Location) []language.Text {
	return []language.Text{
		language.Say("Happened ({0})", zone), language.Say("Received ({0})", zone), language.Say("Type"), language.Say("Source"),
		language.Say("Merchant"), language.Say("Order"), language.Say("Transaction"), language.Say("Refund"),
		language.Say("Amount"), language.Say("Currency"), language.Say("Mode"), language.Say("In the sums"),
		language.Say("State"), language.Say("Event id"),
	}
}

func exportRow(entry event.Entry, zone *time.Location, tag language.Tag) []string {
	e := &entry.Event
	amount, currency, mode, summed := "", "", language.Say("Test"), language.Say("No")
	if e.Amount != nil {
		currency = strings.ToUpper(e.Amount.Currency)
		amount = decimal(strconv.FormatInt(e.Amount.Minor, 10), currency)
	}
	if e.Amount != nil && counts(e) {
		summed = language.Say("Yes")
	}
	if e.Live {
		mode = language.Say("Production")
	}
	return []string{
		e.Timestamp.In(zone).Format(time.DateTime), entry.Received.In(zone).Format(time.DateTime), textCell(e.Type), textCell(e.Source),
		textCell(e.Merchant), textCell(e.Order), textCell(e.Transaction), textCell(e.Refund),
		amount, textCell(currency), mode.In(tag), summed.In(tag), string(entry.State), e.ID,
	}
}

// unreadableRow stands for an event that cannot be read, so that the file does not pass for whole.
func unreadableRow(id string, tag language.Tag) []string {
	return []string{
		language.Say("This event cannot be read, so the sums may be short.").In(tag), "", "", "", "", "", "", "",
		"", "", "", language.Say("No").In(tag), "unreadable", id,
	}
}

var (
	// A cell can also start after a semicolon, a tab or a line break, since which of
	// them separate cells depends on the reader's settings.
	formula = regexp.MustCompile(`(^|[;\t\r\n])([\s\p{Z}"]*[-=+@＝＋－＠])`)
	// Text with no letters but these can pass for a number, a date or a truth value.
	convertible = regexp.MustCompile(`(?i)^(\PL|[et年月日时分秒]|[ap]m?|true|false|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)+$`)
)

// textCell keeps someone's text as text in a spreadsheet. An apostrophe disarms a
// formula. A closing tab, as in Alipay's statements, keeps a 28-digit number from
// being rounded to 15.
func textCell(text string) string {
	text = formula.ReplaceAllString(text, "$1'$2")
	if convertible.MatchString(text) {
		return text + "\t"
	}
	return text
}
