package admin

import (
	"reflect"
	"slices"

	"github.com/onceward/onceward/internal/app/admin/language"
)

// messageFields name the fields of replies that hold what another package wrote in
// English: an error, or the reason for a state.
var messageFields = []string{"Cause", "Detail", "Error", "Held", "LastError", "Note", "ReloadError"}

// ownExplainer is the name under which package paymentcheck explains a difference by itself.
const ownExplainer = "onceward"

// translateMessages rewrites those fields at any depth of the reply, which is a pointer.
func translateMessages(tag language.Tag, reply any) {
	var visit func(value reflect.Value, name string)
	visit = func(value reflect.Value, name string) {
		switch kind := value.Kind(); {
		case name == "Explanation" && value.FieldByName("By").String() != ownExplainer: // A person's note stays as it is.
		case kind == reflect.Pointer:
			visit(value.Elem(), name)
		case kind == reflect.Slice && value.Type().Elem().Kind() == reflect.Struct:
			for i := range value.Len() {
				visit(value.Index(i), name)
			}
		case kind == reflect.Struct:
			for field, inner := range value.Fields() {
				if field.IsExported() {
					visit(inner, field.Name)
				}
			}
		case kind == reflect.String && slices.Contains(messageFields, name):
			value.SetString(language.Message(tag, value.String()))
		}
	}
	if tag != language.English {
		visit(reflect.ValueOf(reply), "")
	}
}
