package main

import (
	"context"
	"encoding/json"
	"os"

	"vectors.example/vectors"
)

type call struct {
	Operation string
	Client    map[string]string
	Inputs    struct {
		Bucket string
		vectors.ListOptions
		Body struct {
			vectors.Bucket
		}
	}
}

func outcome(result any, err error) map[string]any {
	if err != nil {
		return map[string]any{"error": err}
	}
	return map[string]any{"result": result}
}

func answer(ctx context.Context, c call) map[string]any {
	in, settings := c.Inputs, c.Client
	client := vectors.Client{
		BaseURL: settings["base_url"], Token: settings["token"], Region: settings["region"], AccountID: settings["account_id"],
	}
	switch c.Operation {
	case "createBucket":
		return outcome(client.CreateBucket(ctx, in.Body.Bucket))
	case "listVectors":
		return outcome(client.ListVectors(ctx, in.Bucket, in.ListOptions))
	}
	return map[string]any{"missing": true}
}

func main() {
	for calls := json.NewDecoder(os.Stdin); calls.More(); {
		var c call
		if err := calls.Decode(&c); err != nil {
			panic(err)
		}
		if err := json.NewEncoder(os.Stdout).Encode(answer(context.Background(), c)); err != nil {
			panic(err)
		}
	}
}
