// Lists and calls the public methods of the Go SDK in the current folder. ../program.py has the protocol.
// A generated file beside this one defines `constructors`, and `sdkFolder`, where their package is.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"sort"
	"strings"
	"time"
)

type object = map[string]interface{}

type declaration struct {
	position   token.Position
	parameters []string
}

const maxDepth = 4

var (
	types        = object{}
	declarations = map[string]declaration{} // By "Receiver.Method". Reflection has neither names nor lines.
	contextType  = reflect.TypeOf((*context.Context)(nil)).Elem()
	errorType    = reflect.TypeOf((*error)(nil)).Elem()
	urlType      = reflect.TypeOf(url.URL{})
)

// Signatures.

func readDeclarations() {
	files := token.NewFileSet()
	filepath.Walk(sdkFolder, func(path string, _ os.FileInfo, _ error) error {
		if !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(files, path, nil, 0)
		if err != nil {
			return nil
		}
		for _, node := range file.Decls {
			if function, ok := node.(*ast.FuncDecl); ok {
				key := file.Name.Name + "." + receiverOf(function) + function.Name.Name
				declarations[key] = declaration{files.Position(function.Pos()), parameterNames(function)}
			}
		}
		return nil
	})
}

func receiverOf(function *ast.FuncDecl) string {
	if function.Recv == nil {
		return ""
	}
	receiver := function.Recv.List[0].Type
	if pointer, ok := receiver.(*ast.StarExpr); ok {
		receiver = pointer.X
	}
	return fmt.Sprint(receiver) + "."
}

func parameterNames(function *ast.FuncDecl) (names []string) {
	for _, group := range function.Type.Params.List {
		for _, name := range group.Names {
			names = append(names, name.Name)
		}
		if len(group.Names) == 0 {
			names = append(names, "_")
		}
	}
	return names
}

func pointee(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Ptr {
		t = t.Elem()
	}
	return t
}

func exportedFields(t reflect.Type) (fields []reflect.StructField) {
	for _, field := range reflect.VisibleFields(t) {
		if field.IsExported() && !(field.Anonymous && pointee(field.Type).Kind() == reflect.Struct) {
			fields = append(fields, field)
		}
	}
	return fields
}

func wireName(field reflect.StructField) string {
	return strings.Split(field.Tag.Get("json"), ",")[0]
}

// describe returns the type's key in `types`.
func describe(t reflect.Type) string {
	t = pointee(t)
	key := t.PkgPath() + " " + t.String()
	if types[key] == nil {
		types[key] = object{} // A type may contain itself.
		types[key] = shapeOf(t)
	}
	return key
}

func readsJSON(t reflect.Type) bool {
	_, ok := reflect.New(t).Interface().(json.Unmarshaler)
	return ok && (t.Kind() != reflect.Struct || len(exportedFields(t)) == 0)
}

func shapeOf(t reflect.Type) object {
	kind := t.Kind()
	switch {
	case t == reflect.TypeOf(time.Time{}):
		return object{"kind": "string", "format": "date-time"}
	case readsJSON(t), kind == reflect.Interface && t.NumMethod() == 0:
		return object{"kind": "any"}
	case kind == reflect.String, t == urlType, kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return object{"kind": "string"}
	case kind == reflect.Bool:
		return object{"kind": "boolean"}
	case kind >= reflect.Int && kind <= reflect.Float64:
		return object{"kind": "number"}
	case kind == reflect.Slice:
		return object{"kind": "list", "item": describe(t.Elem())}
	case kind == reflect.Map:
		return object{"kind": "map", "item": describe(t.Elem())}
	case kind == reflect.Struct && t.PkgPath() != "net/http":
		fields := []object{}
		for _, field := range exportedFields(t) {
			fields = append(fields, object{"name": field.Name, "type": describe(field.Type), "alias": wireName(field)})
		}
		return object{"kind": "object", "fields": fields}
	}
	return object{"kind": "other"}
}

func describeParameters(function reflect.Type, names []string) []object {
	parameters := []object{}
	for index, name := range names {
		t := function.In(index)
		isRequired := t.Kind() <= reflect.Float64 || t.Kind() == reflect.String
		parameters = append(parameters, object{"name": name, "type": describe(t), "is_required": isRequired})
	}
	return parameters
}

// A client's exported fields count as further parameters of its constructor.
func listClients() []object {
	clients := []object{}
	for name, constructor := range constructors {
		t := reflect.TypeOf(constructor)
		parameters := describeParameters(t, declarations[name].parameters)
		if client := pointee(t.Out(0)); client.Kind() == reflect.Struct {
			for _, field := range exportedFields(client) {
				if field.Type.Kind() == reflect.String || pointee(field.Type) == urlType {
					parameters = append(parameters, object{"name": field.Name, "type": describe(field.Type)})
				}
			}
		}
		clients = append(clients, object{"name": name, "parameters": parameters})
	}
	sort.Slice(clients, func(a, b int) bool { return len(clients[a]["name"].(string)) < len(clients[b]["name"].(string)) })
	return clients
}

type method struct {
	declaration
	value reflect.Value
}

func findMethods(owner reflect.Value, prefix string, depth int, found map[string]method) {
	if owner.Kind() == reflect.Interface {
		owner = owner.Elem()
	}
	if owner.CanAddr() && owner.Kind() == reflect.Struct {
		owner = owner.Addr()
	}
	if !owner.IsValid() || !reflect.Indirect(owner).IsValid() || depth > maxDepth {
		return
	}
	t := pointee(owner.Type())
	for index := 0; index < owner.NumMethod(); index++ {
		name := owner.Type().Method(index).Name
		declared, ok := declarations[t.String()+"."+name]
		if ok && isAccessor(owner.Method(index).Type(), t) {
			findMethods(addressable(owner.Method(index).Call(nil)[0]), prefix+name+".", depth+1, found)
		} else if ok {
			found[prefix+name] = method{declared, owner.Method(index)}
		}
	}
	if t.Kind() == reflect.Struct {
		for index := 0; index < t.NumField(); index++ {
			if field := t.Field(index); field.IsExported() {
				findMethods(reflect.Indirect(owner).Field(index), prefix+field.Name+".", depth+1, found)
			}
		}
	}
}

// An accessor, such as `client.Domains()`, takes nothing and returns another of the package's types.
func isAccessor(function, owner reflect.Type) bool {
	if function.NumIn() != 0 || function.NumOut() != 1 {
		return false
	}
	returned := pointee(function.Out(0))
	return returned != owner && returned.PkgPath() == owner.PkgPath()
}

// Only an addressable value has the methods that are declared on its pointer.
func addressable(value reflect.Value) reflect.Value {
	copied := reflect.New(value.Type()).Elem()
	copied.Set(value)
	return copied
}

func listMethods(methods map[string]method) []object {
	signatures := []object{}
	for name, each := range methods {
		parameters := describeParameters(each.value.Type(), each.parameters)
		position := each.position
		signatures = append(signatures, object{"name": name, "path": position.Filename, "line": position.Line, "parameters": parameters})
	}
	return signatures
}

// Calls.

// fill sets the target from JSON whose keys are the names of Go's fields, so that a wrong tag shows on the wire.
func fill(target reflect.Value, value interface{}) {
	t := target.Type()
	fields, isObject := value.(object)
	items, isList := value.([]interface{})
	text, isText := value.(string)
	switch {
	case t.Kind() == reflect.Ptr:
		target.Set(reflect.New(t.Elem()))
		fill(target.Elem(), value)
	case t == urlType:
		address, _ := url.Parse(text)
		target.Set(reflect.ValueOf(*address))
	case readsJSON(t):
		decode(target, value)
	case t.Kind() == reflect.Struct && isObject:
		for name, item := range fields {
			fillField(target, name, item)
		}
	case t.Kind() == reflect.Slice && isList:
		target.Set(reflect.MakeSlice(t, len(items), len(items)))
		for index, item := range items {
			fill(target.Index(index), item)
		}
	case t.Kind() == reflect.Slice && isText:
		target.SetBytes([]byte(text))
	case t.Kind() == reflect.Map && isObject:
		target.Set(reflect.MakeMap(t))
		for key, item := range fields {
			target.SetMapIndex(reflect.ValueOf(key).Convert(t.Key()), filled(t.Elem(), item))
		}
	default:
		decode(target, value)
	}
}

// A setter is how some SDKs tell `false` from "not given".
func fillField(target reflect.Value, name string, value interface{}) {
	field := target.FieldByName(name)
	setter := target.Addr().MethodByName("Set" + name)
	if setter.IsValid() && setter.Type().NumIn() == 1 && setter.Type().In(0) == field.Type() {
		setter.Call([]reflect.Value{filled(field.Type(), value)})
	} else {
		fill(field, value)
	}
}

func filled(t reflect.Type, value interface{}) reflect.Value {
	target := reflect.New(t).Elem()
	fill(target, value)
	return target
}

func decode(target reflect.Value, value interface{}) {
	data, _ := json.Marshal(value)
	if err := json.Unmarshal(data, target.Addr().Interface()); err != nil {
		panic(err)
	}
}

func invoke(function reflect.Value, names []string, values object) []reflect.Value {
	arguments := []reflect.Value{}
	for index, name := range names {
		t := function.Type().In(index)
		argument := reflect.Zero(t)
		if value, ok := values[name]; ok {
			argument = filled(t, value)
		} else if t == contextType {
			argument = reflect.ValueOf(context.Background())
		} else if t == reflect.TypeOf(http.DefaultClient) {
			argument = reflect.ValueOf(http.DefaultClient)
		} else if t.Kind() == reflect.Ptr && t.Elem().Kind() == reflect.Struct {
			argument = reflect.New(t.Elem())
		}
		arguments = append(arguments, argument)
	}
	if function.Type().IsVariadic() {
		return function.CallSlice(arguments)
	}
	return function.Call(arguments)
}

func makeClient(name string, settings object) reflect.Value {
	names := declarations[name].parameters
	client := invoke(reflect.ValueOf(constructors[name]), names, settings)[0]
	for key, value := range settings {
		if ast.IsExported(key) {
			fill(reflect.Indirect(client).FieldByName(key), value)
		}
	}
	return client
}

// toJSON gives a field under its Go name, so that two swapped tags show, and under its tag if that is a new name.
func toJSON(value reflect.Value, depth int) interface{} {
	for value.Kind() == reflect.Ptr || value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	if !value.IsValid() || depth > 20 || value.Kind() == reflect.Func || value.Type().PkgPath() == "net/http" {
		return nil
	}
	switch {
	case readsJSON(value.Type()):
	case value.Kind() == reflect.Struct:
		return structToJSON(value, depth)
	case value.Kind() == reflect.Slice && value.Type().Elem().Kind() != reflect.Uint8:
		items := []interface{}{}
		for index := 0; index < value.Len(); index++ {
			items = append(items, toJSON(value.Index(index), depth+1))
		}
		return items
	}
	return addressable(value).Addr().Interface()
}

func structToJSON(value reflect.Value, depth int) object {
	result := object{}
	taken := map[string]bool{"": true}
	plain := strings.NewReplacer("_", "", "-", "")
	for _, field := range exportedFields(value.Type()) {
		taken[strings.ToLower(plain.Replace(field.Name))] = true
	}
	for _, field := range exportedFields(value.Type()) {
		if member, err := value.FieldByIndexErr(field.Index); err == nil {
			result[field.Name] = toJSON(member, depth+1)
			if !taken[strings.ToLower(plain.Replace(wireName(field)))] {
				result[wireName(field)] = result[field.Name]
			}
		}
	}
	return result
}

// An error may offer its parts as fields, through methods such as `Status()`, or in an error that it wraps.
func errorToJSON(err error) object {
	value := reflect.ValueOf(err)
	parts := object{"text": err.Error(), "fields": toJSON(value, 0)}
	for index := 0; index < value.NumMethod(); index++ {
		name, getter := value.Type().Method(index).Name, value.Method(index)
		if name == "Error" || getter.Type().NumIn() != 0 || getter.Type().NumOut() != 1 {
			continue
		}
		switch part := getter.Call(nil)[0].Interface().(type) {
		case error:
			parts[name] = errorToJSON(part)
		case []byte:
			parts[name] = string(part)
		default:
			parts[name] = toJSON(reflect.ValueOf(part), 0)
		}
	}
	return parts
}

func call(called method, values object) object {
	var result interface{}
	for _, returned := range invoke(called.value, called.parameters, values) {
		if returned.Type() != errorType && result == nil {
			result = toJSON(returned, 0)
		} else if returned.Type() == errorType && !returned.IsNil() {
			return object{"error": errorToJSON(returned.Interface().(error))}
		}
	}
	return object{"result": result}
}

type request struct {
	Client, Method      string
	Settings, Arguments object
}

func answer(asked request) (reply object) {
	defer func() {
		if cause := recover(); cause != nil {
			reply = object{"missing": fmt.Sprint("panic: ", cause)}
		}
	}()
	if asked.Client == "" {
		return object{"result": object{"signatures": listClients(), "types": types}}
	}
	methods := map[string]method{}
	findMethods(makeClient(asked.Client, asked.Settings), "", 0, methods)
	if asked.Method == "" {
		return object{"result": object{"signatures": listMethods(methods), "types": types}}
	}
	return call(methods[asked.Method], asked.Arguments)
}

func main() {
	readDeclarations()
	input, output := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	os.Stdout = os.Stderr // What the SDK prints must not pass for an answer.
	for {
		var asked request
		if input.Decode(&asked) != nil {
			return
		}
		if err := output.Encode(answer(asked)); err != nil {
			output.Encode(object{"missing": err.Error()})
		}
	}
}
