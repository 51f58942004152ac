package value

import (
	"encoding"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
)

// A shape says whether JSON holds all of a type. A field that JSON skips would
// let a different request pass for a repeat, or vanish from a replay.
type shape struct {
	// asRequest and asResult say why the type cannot be used as one, or are nil.
	asRequest, asResult error
	// loose is set by an interface, and oneWay by a type that writes its own JSON
	// or reads it, but not both.
	loose, oneWay bool
}

var shapes sync.Map // reflect.Type to *shape

func shapeOf(t reflect.Type) *shape {
	if known, ok := shapes.Load(t); ok {
		return known.(*shape)
	}
	s := new(shape)
	s.inspect(t, map[reflect.Type]bool{})
	shapes.Store(t, s)
	return s
}

func (s *shape) inspect(t reflect.Type, seen map[reflect.Type]bool) {
	if seen[t] {
		return
	}
	seen[t] = true
	if err := checkEmbedding(t, writesItself); err != nil {
		s.refuse(err)
		return
	}
	if err := checkEmbedding(t, readsItself); err != nil {
		s.asResult = err
	}
	if writesItself(t) && t.Kind() != reflect.Interface {
		if readsItself(t) {
			return
		}
		s.oneWay = true
		if t.Kind() == reflect.Struct {
			// It is read back field by field, so its fields matter to a result and not to a
			// request. seen is copied, so that their types are inspected again if met elsewhere.
			fields := new(shape)
			fields.inspectFields(t, maps.Clone(seen))
			if fields.asResult != nil {
				s.asResult = fields.asResult
			}
		}
		return
	}
	s.oneWay = s.oneWay || readsItself(t) && !writesItself(t)
	switch t.Kind() {
	case reflect.Map:
		if key := t.Key(); !writesItself(pointedTo(key)) && slices.Contains(notNames, key.Kind()) {
			s.refuse(fmt.Errorf("%s has no JSON form, whose keys are text or numbers", t))
		}
		s.inspect(t.Elem(), seen)
	case reflect.Pointer, reflect.Slice, reflect.Array:
		s.inspect(t.Elem(), seen)
	case reflect.Struct:
		s.inspectFields(t, seen)
	case reflect.Interface:
		s.loose = true
		if t.NumMethod() > 0 {
			s.asResult = fmt.Errorf("%s is an interface: use a concrete type", t)
		}
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		s.refuse(fmt.Errorf("%s has no JSON form", t))
	}
}

var notNames = []reflect.Kind{reflect.Bool, reflect.Struct, reflect.Array}

func (s *shape) refuse(err error) { s.asRequest, s.asResult = err, err }

func writesItself(t reflect.Type) bool {
	return implements[json.Marshaler](t) || implements[json.MarshalerTo](t) ||
		implements[encoding.TextMarshaler](t) || implements[encoding.TextAppender](t)
}

func readsItself(t reflect.Type) bool {
	return implements[json.Unmarshaler](t) || implements[json.UnmarshalerFrom](t) || implements[encoding.TextUnmarshaler](t)
}

// implements counts the methods of a pointer to t, which JSON calls too.
func implements[I any](t reflect.Type) bool {
	if t.Kind() != reflect.Interface {
		t = reflect.PointerTo(t)
	}
	return t.Implements(reflect.TypeFor[I]())
}
