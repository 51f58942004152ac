// Package language translates what the server and the console say to operators.
//
// A text is written in English where it is used, and that is also its key in
// zh-CN.json. In both, {0} stands for the first argument, {1} for the second, and
// so on. "one|many" picks by whether the first argument is 1. The console's
// lib/language.js follows the same rules, and a test holds both to the catalogue.
//
// The library's packages know nothing of languages, and their errors are stored in
// English. [Message] translates those afterwards, by messages.zh-CN.json.
package language

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/language"
)

// A Tag names a language. One that is not listed here means English.
type Tag string

// The languages.
const (
	English Tag = "en"
	Chinese Tag = "zh-CN"
)

// Of returns the first of the languages that an Accept-Language header asks for.
func Of(header string) Tag {
	wanted, _, _ := language.ParseAcceptLanguage(header) // A bad header asks for nothing.
	for _, tag := range wanted {
		switch base, _ := tag.Base(); base.String() {
		case "zh":
			return Chinese
		case "en":
			return English
		}
	}
	return English
}

// ChineseCatalogue is a JSON object from each English text to its translation.
//
//go:embed zh-CN.json
var ChineseCatalogue []byte

var chinese = sync.OnceValue(func() map[string]string { return parse(ChineseCatalogue) })

func parse(file []byte) (catalogue map[string]string) {
	if err := json.Unmarshal(file, &catalogue); err != nil {
		panic(err) // It is built in, and tested.
	}
	return catalogue
}

// A Text can be put in any language.
type Text struct {
	english string
	args    []any
}

// Say returns a text. The English must be a literal, so that the test can find it.
// An argument may be another Text.
func Say(english string, args ...any) Text { return Text{english, args} }

// In returns the text in a language.
func (t Text) In(tag Tag) string {
	pattern := t.english
	if tag == Chinese && chinese()[pattern] != "" {
		pattern = chinese()[pattern]
	}
	if one, many, counted := strings.Cut(pattern, "|"); counted {
		pattern = many
		if t.args[0] == 1 {
			pattern = one
		}
	}
	return fill(tag, pattern, t.args)
}

// fill puts the arguments in their places in a pattern.
func fill(tag Tag, pattern string, args []any) string {
	var pairs []string
	for i, arg := range args {
		shown := fmt.Sprint(arg)
		switch arg := arg.(type) {
		case Text:
			shown = arg.In(tag)
		case int:
			shown = humanize.Comma(int64(arg))
		}
		pairs = append(pairs, fmt.Sprintf("{%d}", i), shown)
	}
	return strings.NewReplacer(pairs...).Replace(pattern)
}
