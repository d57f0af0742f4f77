package main

import (
	"embed"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

//go:embed completions
var completionScripts embed.FS

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (*completionCommand) Help() string {
	return `The deb and rpm packages install these scripts by themselves.

Example:

    source <(mqgate completion bash)`
}

func (c *completionCommand) Run(call *invocation) error {
	script, err := completionScripts.ReadFile("completions/mqgate." + c.Shell)
	call.stdout.Printf("%s", script)
	return err
}

// completeCommand is what the scripts call. Where it prints nothing, they offer files.
type completeCommand struct {
	Words []string `arg:"" help:"After --, the words of a command line. The last is the one being typed."`
}

func (c *completeCommand) Run(parsed *kong.Context, call *invocation) error {
	typed, current := c.Words[:len(c.Words)-1], c.Words[len(c.Words)-1]
	for _, word := range nextWords(parsed.Model.Node, typed, current) {
		if word != "" && strings.HasPrefix(word, current) {
			call.stdout.Printf("%s\n", word)
		}
	}
	return nil
}

func nextWords(command *kong.Node, typed []string, current string) (words []string) {
	var awaited *kong.Flag // the flag whose value comes next
	for _, word := range typed {
		if awaited != nil {
			awaited = nil
		} else if i := slices.IndexFunc(command.Children, func(child *kong.Node) bool { return child.Name == word }); i >= 0 {
			command = command.Children[i]
		} else {
			awaited = flagWithValue(command, word)
		}
	}
	switch {
	case awaited != nil:
		return awaited.EnumSlice()
	case strings.HasPrefix(current, "-"):
		for _, flag := range slices.Concat(command.AllFlags(true)...) {
			words = append(words, "--"+flag.Name)
		}
	case len(command.Positional) > 0:
		return command.Positional[0].EnumSlice()
	default:
		for _, child := range command.Children {
			if !child.Hidden {
				words = append(words, child.Name)
			}
		}
	}
	return words
}

func flagWithValue(command *kong.Node, word string) *kong.Flag {
	for _, flag := range slices.Concat(command.AllFlags(true)...) {
		if !flag.IsBool() && (word == "--"+flag.Name || word == "-"+string(flag.Short)) {
			return flag
		}
	}
	return nil
}
