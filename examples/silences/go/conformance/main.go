package main

import (
	"encoding/json"
	"os"

	"silences.example/silences"
)

type call struct {
	Operation string
	Client    map[string]string
	Inputs    struct {
		Filter    []string
		SilenceID string
		Body      silences.Silence
	}
}

func outcome(result any, err error) map[string]any {
	if err != nil {
		return map[string]any{"error": err}
	}
	return map[string]any{"result": result}
}

func answer(c call) map[string]any {
	client, in := silences.Client{BaseURL: c.Client["base_url"]}, c.Inputs
	switch c.Operation {
	case "getSilences":
		return outcome(client.GetSilences(in.Filter...))
	case "postSilences":
		id, err := client.PostSilences(in.Body)
		return outcome(map[string]string{"silenceID": id}, err)
	case "getSilence":
		return outcome(client.GetSilence(in.SilenceID))
	case "deleteSilence":
		return outcome(nil, client.DeleteSilence(in.SilenceID))
	}
	return map[string]any{"missing": true}
}

func main() {
	for calls := json.NewDecoder(os.Stdin); calls.More(); {
		var c call
		if err := calls.Decode(&c); err != nil {
			panic(err)
		}
		if err := json.NewEncoder(os.Stdout).Encode(answer(c)); err != nil {
			panic(err)
		}
	}
}
