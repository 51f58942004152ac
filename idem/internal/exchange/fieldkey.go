package exchange

import (
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/onceward/onceward/internal/clean"
	"github.com/onceward/onceward/internal/wire"
)

// maxKeyField is the longest value of a key field, in bytes.
const maxKeyField = 255

// keyFromFields returns a key such as "POST /payments · merchant=M1&order.no=O1".
//
// The method and path are in it, so that a payment and a refund can share an order
// number. The path is cleaned and folded, because many servers take all such
// spellings for one. The dot is not ASCII, so no client can claim the key by
// sending it as a header to some other route.
func (id *Identity) keyFromFields(r *http.Request, content *body) (string, error) {
	found := keyFields{names: id.KeyFields, values: url.Values{}}
	escapedPath, query, _ := strings.Cut(target(r), "?")
	found.addForm(query)
	if err := found.addBody(content, r.Header); err != nil {
		return "", err
	}
	if found.problem != nil {
		return "", found.problem
	}
	for _, name := range id.KeyFields {
		if found.values.Get(name) == "" {
			return "", badKeyField(wire.CodeKeyMissing, name, "is missing or empty in the query and in the JSON or form body")
		}
	}
	const maxPath = 1024
	resource := path.Clean(wire.FoldPath(unescape(escapedPath)))
	resource = clean.Excerpt(resource, maxPath)
	return r.Method + " " + resource + " · " + found.values.Encode(), nil
}

func badKeyField(code wire.Code, name, fault string) error {
	return &wire.Problem{
		Status: http.StatusBadRequest, Code: code,
		Detail: fmt.Sprintf("the field %q identifies this operation, but it %s, so this request did not run", name, fault),
	}
}

// keyFields collects the values of the fields that make a key.
type keyFields struct {
	names   []string
	values  url.Values
	problem error
}

// lookUp returns the key field that a name may stand for, or "". Some servers read
// names in any letter case, so {"no": 1, "No": 2} must count as two values.
func (f *keyFields) lookUp(given string) string {
	for _, name := range f.names {
		if strings.EqualFold(name, given) {
			return name
		}
	}
	return ""
}

func (f *keyFields) add(name, value string) {
	switch {
	case len(value) > maxKeyField:
		f.problem = badKeyField(wire.CodeKeyInvalid, name, fmt.Sprintf("is longer than %d bytes", maxKeyField))
	case f.values.Has(name) && f.values.Get(name) != value:
		f.problem = badKeyField(wire.CodeKeyInvalid, name, "has two different values")
	default:
		f.values.Set(name, value)
	}
}

func (f *keyFields) addForm(form string) {
	for pair := range strings.SplitSeq(form, "&") {
		given, value := splitPair(pair)
		if name := f.lookUp(given); name != "" {
			f.add(name, unescape(value))
		}
	}
}

func (f *keyFields) addJSON(text []byte) error {
	_, err := filterJSON(text, f.names, func(given string, value jsontext.Value) bool {
		switch name := f.lookUp(given); {
		case name == "":
		case value.Kind() == 'n':
			f.add(name, "")
		case value.Kind() == '"', value.Kind() == '0':
			f.add(name, textOf(value))
		default:
			f.problem = badKeyField(wire.CodeKeyInvalid, name, "is neither a string nor a number")
		}
		return true
	})
	return err
}

func (f *keyFields) addPart(part *multipart.Part) error {
	name := f.lookUp(dotted(part.FormName()))
	if name == "" {
		return nil
	}
	value, err := io.ReadAll(io.LimitReader(part, maxKeyField+1))
	f.add(name, string(value))
	return err
}

func (f *keyFields) addBody(content *body, header http.Header) error {
	var malformed, err error
	switch mediaType := mediaTypeOf(header); {
	case content.size == 0:
	case isMultipart(mediaType):
		malformed = eachPart(content.open(), header, f.addPart)
	case mediaType != urlEncoded && !mayBeJSON(mediaType):
	case content.size > maxParsed:
		return tooLarge(maxParsed)
	case mediaType == urlEncoded:
		err = content.withContent(func(text []byte) { f.addForm(string(text)) })
	default:
		err = content.withContent(func(text []byte) { malformed = f.addJSON(text) })
	}
	// A body that is no object has no fields, and the query may have them all.
	if malformed != nil && len(f.values) < len(f.names) {
		return &wire.Problem{
			Status: http.StatusBadRequest, Code: wire.CodeKeyInvalid,
			Detail: "the fields that identify this operation cannot be read, because the body is not a well-formed JSON object or form, " +
				"so this request did not run",
		}
	}
	return err
}
