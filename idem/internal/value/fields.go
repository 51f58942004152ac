package value

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// inspectFields checks that JSON gives each field of a struct a place of its own.
func (s *shape) inspectFields(t reflect.Type, seen map[reflect.Type]bool) {
	s.inspectFlattened([]reflect.Type{t}, map[string]bool{}, seen)
}

// inspectFlattened inspects the last of a chain of structs, each embedded in the
// one before. JSON writes all their fields in one object, and names holds those so far.
func (s *shape) inspectFlattened(chain []reflect.Type, names map[string]bool, seen map[reflect.Type]bool) {
	t := chain[len(chain)-1]
	_, isProto := reflect.PointerTo(t).MethodByName("ProtoReflect")
	for field := range t.Fields() {
		tagged, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		name, inner := cmp.Or(tagged, field.Name), pointedTo(field.Type)
		flattened := field.Anonymous && tagged == "" && inner.Kind() == reflect.Struct
		if !field.IsExported() && field.Anonymous && field.Type.Kind() == reflect.Pointer && !ignored(field) {
			s.asResult = fmt.Errorf("JSON cannot fill in the embedded %s of %s: export that type, or embed it by value", field.Type, t)
		}
		switch {
		case ignored(field), isProto && slices.Contains(protoBookkeeping, field.Name):
		case !field.IsExported() && (!field.Anonymous || inner.Kind() != reflect.Struct):
			s.refuse(fmt.Errorf("JSON skips the field %s of %s: export it, or tag it `json:\"-\"` if it does not matter", field.Name, t))
		case !field.IsExported() && tagged != "":
			s.refuse(fmt.Errorf("the embedded %s of %s has a JSON name but is not exported: make it an exported field", field.Type, t))
		case flattened && !slices.Contains(chain, inner):
			s.inspectFlattened(append(chain, inner), names, seen)
		case names[name], flattened: // A struct that embeds itself hides its own fields.
			s.refuse(fmt.Errorf("%s has more than one field that JSON calls %s, so it would skip some: give them different tags, or name the embedded struct", chain[0], name))
		default:
			names[name] = true
			s.inspect(field.Type, seen)
		}
	}
}

// protoBookkeeping are the fields that the runtime of protocol buffers adds.
var protoBookkeeping = []string{"state", "sizeCache", "unknownFields", "extensionFields", "weakFields"}

// checkEmbedding refuses a struct that has more than an embedded type's methods
// would write or read. Reflection cannot tell whether the struct replaces them.
func checkEmbedding(t reflect.Type, hasMethods func(reflect.Type) bool) error {
	// The limit ends a chain of types that embed one another.
	for depth := 0; t.Kind() == reflect.Struct && depth < maxEmbedding; depth++ {
		fields := slices.Collect(t.Fields())
		i := slices.IndexFunc(fields, func(field reflect.StructField) bool {
			return field.Anonymous && hasMethods(pointedTo(field.Type))
		})
		if i < 0 {
			break
		}
		for j, other := range fields {
			if j != i && !ignored(other) {
				return fmt.Errorf("%s embeds %s, whose JSON form would stand for all of it and leave out the field %s: give the embedded field a name",
					t, fields[i].Type, other.Name)
			}
		}
		t = pointedTo(fields[i].Type)
	}
	return nil
}

const maxEmbedding = 100

func ignored(field reflect.StructField) bool {
	return field.Tag.Get("json") == "-" || field.Name == "_"
}

func pointedTo(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
