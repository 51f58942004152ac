package language

import (
	"cmp"
	_ "embed"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// messagesCatalogue is a JSON object from a format, as it stands in the source of
// the package that uses it, to its translation. There {0} is the first verb's text.
//
//go:embed messages.zh-CN.json
var messagesCatalogue []byte

// maxMessage is above any stored error, and bounds the work on a text that a stranger chose.
const maxMessage = 2000

// Message translates an error or a note that another package has already written,
// and perhaps stored, in English. It takes "a: b: c" part by part, and leaves alone
// what it does not know, such as the words of a provider or an application.
func Message(tag Tag, english string) string {
	if tag != Chinese || english == "" || len(english) > maxMessage {
		return english
	}
	if first, rest, several := strings.Cut(english, "\n"); several {
		return Message(tag, first) + "\n" + Message(tag, rest)
	}
	for _, f := range formats() {
		if translated, ok := f.translate(english); ok {
			return translated
		}
	}
	outer, inner, wrapped := strings.Cut(english, ": ")
	if !wrapped {
		return english
	}
	outerText, innerText := Message(tag, outer), Message(tag, inner)
	if outerText == outer && innerText == inner {
		return english
	}
	return outerText + "：" + innerText
}

// A format recognises the messages that fmt makes from one format string.
type format struct {
	pattern *regexp.Regexp
	// words is the longest text between its verbs, which is quicker to look for than the pattern.
	words       string
	verbs       []string
	translation string
}

var verb = regexp.MustCompile(`%[#.\d]*[a-zA-Z]`)

// wraps reports whether a verb, or a format's first, stands for another error.
func wraps(text string) bool { return strings.HasPrefix(text, "%v") || strings.HasPrefix(text, "%w") }

var formats = sync.OnceValue(func() (all []format) {
	catalogue := parse(messagesCatalogue)
	// What adds to the end of any error goes first. Then longer formats do, since a shorter one may match their messages too.
	rank := func(english string) int {
		if wraps(english) {
			return -maxMessage
		}
		return -len(english)
	}
	for _, english := range slices.SortedFunc(maps.Keys(catalogue), func(a, b string) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) }) {
		all = append(all, newFormat(english, catalogue[english]))
	}
	return all
})

func newFormat(english, translation string) format {
	texts, verbs := verb.Split(english, -1), verb.FindAllString(english, -1)
	pattern := regexp.QuoteMeta(texts[0])
	for i, v := range verbs {
		argument := `((?:[^:]|:[^ ])*?)` // It stops at ": ", where another error begins.
		switch {
		case strings.HasSuffix(v, "d"):
			argument = `(-?\d+)`
		case strings.HasSuffix(v, "q"):
			argument = `("(?:[^"\\]|\\.)*"|\[.*?\])`
		case wraps(v) || strings.HasSuffix(texts[i], ": "):
			argument = `(.*)`
		}
		pattern += argument + regexp.QuoteMeta(texts[i+1])
	}
	words := slices.MaxFunc(texts, func(a, b string) int { return len(a) - len(b) })
	return format{regexp.MustCompile("^" + pattern + "$"), words, verbs, translation}
}

func (f *format) translate(message string) (translated string, ok bool) {
	if !strings.Contains(message, f.words) {
		return "", false
	}
	match := f.pattern.FindStringSubmatch(message)
	if match == nil {
		return "", false
	}
	args := make([]any, len(f.verbs))
	for i, v := range f.verbs {
		args[i] = match[i+1]
		if wraps(v) {
			args[i] = Message(Chinese, match[i+1])
		}
	}
	return fill(Chinese, f.translation, args), true
}
