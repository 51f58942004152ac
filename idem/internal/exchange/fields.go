package exchange

import (
	"bytes"
	"errors"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/onceward/onceward/internal/clean"
	"github.com/onceward/onceward/internal/option"
)

// A field is a member of a JSON object, or a value in a form or a query. Its name
// has dots for nesting: order.no is {"order": {"no": 1}}, order[no]=1 or order.no=1.

func checkFieldNames(optionName string, names []string) error {
	for _, name := range names {
		if slices.Contains(strings.Split(name, "."), "") || name != strings.TrimSpace(name) || strings.ContainsAny(name, "[],") {
			return option.Errorf(optionName, `%q is not the name of one field, such as "merchant" or "order.no"`, name)
		}
	}
	return nil
}

var brackets = strings.NewReplacer("[", ".", "]", "")

// dotted returns the name of a form's field with dots in place of brackets.
func dotted(name string) string { return brackets.Replace(name) }

// unescape decodes part of a form. What is badly escaped stands for itself.
func unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}

func splitPair(pair string) (name, escapedValue string) {
	name, escapedValue, _ = strings.Cut(pair, "=")
	return dotted(unescape(name)), escapedValue
}

// formWithout returns a form or query less the ignored fields, and otherwise as it was.
func formWithout(ignored []string, form string) string {
	var kept strings.Builder
	for pair := range strings.SplitSeq(form, "&") {
		if name, _ := splitPair(pair); !slices.Contains(ignored, name) {
			kept.WriteString(pair)
			kept.WriteByte('&')
		}
	}
	return strings.TrimSuffix(kept.String(), "&")
}

func targetWithout(ignored []string, target string) string {
	if len(ignored) == 0 {
		return target
	}
	path, query, _ := strings.Cut(target, "?")
	return strings.TrimSuffix(path+"?"+formWithout(ignored, query), "?")
}

// jsonWithout returns a JSON object less the ignored fields, and anything else as it is.
func jsonWithout(ignored []string, text []byte) []byte {
	if len(ignored) == 0 {
		return text
	}
	kept, err := filterJSON(text, ignored, func(name string, _ jsontext.Value) bool { return slices.Contains(ignored, name) })
	if err != nil {
		return text
	}
	return kept
}

var errNotAnObject = errors.New("not one JSON object")

// filterJSON calls drop for each member of a JSON object, and of the objects in it
// that lead to one of names. It returns the object less the members dropped.
func filterJSON(text []byte, names []string, drop func(name string, value jsontext.Value) bool) ([]byte, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(clean.TrimBOM(text)), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if decoder.PeekKind() != '{' {
		return nil, errNotAnObject
	}
	filter := jsonFilter{decoder: decoder, names: names, drop: drop, kept: make([]byte, 0, len(text))}
	if err := filter.object(""); err != nil {
		return nil, err
	}
	if _, err := decoder.ReadToken(); err != io.EOF { //nolint:errorlint // Only the bare error is the end of the text.
		return nil, errNotAnObject
	}
	return filter.kept, nil
}

type jsonFilter struct {
	decoder *jsontext.Decoder
	names   []string
	drop    func(name string, value jsontext.Value) bool
	kept    []byte
}

func (f *jsonFilter) object(prefix string) error {
	if _, err := f.decoder.ReadToken(); err != nil {
		return err
	}
	f.kept = append(f.kept, '{')
	for f.decoder.PeekKind() != '}' {
		if err := f.member(prefix); err != nil {
			return err
		}
	}
	f.kept = append(bytes.TrimSuffix(f.kept, []byte(",")), '}')
	_, err := f.decoder.ReadToken()
	return err
}

func (f *jsonFilter) member(prefix string) error {
	quoted, err := f.decoder.ReadValue()
	if err != nil {
		return err
	}
	name, start := prefix+textOf(quoted), len(f.kept)
	f.kept = append(append(f.kept, quoted...), ':')
	if f.decoder.PeekKind() == '{' && slices.ContainsFunc(f.names, func(wanted string) bool { return isInside(wanted, name) }) {
		err := f.object(name + ".")
		f.kept = append(f.kept, ',')
		return err
	}
	value, err := f.decoder.ReadValue()
	if err != nil {
		return err
	}
	if f.drop(name, value) {
		f.kept = f.kept[:start]
	} else {
		f.kept = append(append(f.kept, value...), ',')
	}
	return nil
}

// isInside reports whether a field is nested in parent, whatever their letter case.
func isInside(field, parent string) bool {
	return len(field) > len(parent) && field[len(parent)] == '.' && strings.EqualFold(field[:len(parent)], parent)
}

// textOf returns the content of a JSON string, and any other value as it is written.
func textOf(value jsontext.Value) string {
	if value.Kind() != '"' {
		return string(value)
	}
	text, _ := jsontext.AppendUnquote(nil, value) // It fails only for invalid UTF-8, which it replaces.
	return string(text)
}
