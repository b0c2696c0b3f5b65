package config

import (
	"fmt"
	"reflect"
	"slices"

	"tacho/report"
	"tacho/store/record"
)

// A Price is what an API charges for a million of a model's tokens.
type Price struct {
	// Model is empty for all the models that have no price of their own.
	Model       string `key:"model"`
	Input       Rate   `key:"input"`
	CachedInput Rate   `key:"cached_input"`
	Output      Rate   `key:"output"`
}

// A Rate is the price of a million tokens. Free differs from not given.
type Rate record.Opt[float64]

// lowestRate is far below any API's price of a million tokens, and above nearly all
// prices of one token, which is the unit of LiteLLM's and OpenRouter's lists.
const lowestRate = 0.0001

// UnmarshalText reads a number.
func (r *Rate) UnmarshalText(text []byte) error {
	var amount float64
	number := field{value: reflect.ValueOf(&amount).Elem()}
	if number.parse(string(text)) != nil {
		return fmt.Errorf("%q is no price; give that of a million tokens as a bare number, like 0.25", text)
	}
	if amount > 0 && amount < lowestRate {
		return fmt.Errorf("%s looks like the price of one token; give that of a million, like 0.25", text)
	}
	*r = Rate(record.Some(amount))
	return nil
}

func (c *Config) checkPrices() error {
	for i, price := range c.Prices {
		sameModel := func(other Price) bool { return record.ModelName(other.Model) == record.ModelName(price.Model) }
		repeated := slices.ContainsFunc(c.Prices[:i], sameModel)
		var problem string
		switch {
		case !price.Input.Known:
			problem = "input is missing; add the price of a million prompt tokens, like input = 0.25"
		case !price.Output.Known:
			problem = "output is missing; add the price of a million generated tokens, like output = 1.00, " +
				"or 0 for a model that generates none"
		case price.CachedInput.V > price.Input.V:
			problem = "cached_input is above input; give the price of reading from the cache, not of writing to it"
		case repeated && price.Model == "":
			problem = `model is missing, and only one price can be for any model; add one, like model = "qwen3-32b"`
		case repeated:
			problem = fmt.Sprintf("model %q has a price already; keep one", price.Model)
		default:
			continue
		}
		return c.tableError("price", i, problem)
	}
	return nil
}

func (c *Config) prices() map[string]report.Price {
	prices := map[string]report.Price{}
	for _, price := range c.Prices {
		prices[record.ModelName(price.Model)] = report.Price{
			Input:       price.Input.V,
			CachedInput: record.Opt[float64](price.CachedInput),
			Output:      price.Output.V,
		}
	}
	return prices
}
