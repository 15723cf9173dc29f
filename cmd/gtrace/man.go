package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// manCommand is for the packages. cobra's own generator would add a Markdown and a YAML library to the binary.
func manCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "man",
		Short:  "Print the manual page",
		Hidden: true,
		RunE: func(command *cobra.Command, arguments []string) error {
			if len(arguments) > 0 {
				return usagef("one page covers all commands: gtrace man | man -l -")
			}
			_, err := io.WriteString(command.OutOrStdout(), manual(command.Root()))
			return err
		},
	}
}

// roff keeps text from being read as markup, and keeps what a reader may paste into a shell in ASCII.
var roff = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`, `"`, `\(dq`, "\n.", "\n\\&.")

type manPage struct{ strings.Builder }

// add writes a macro, and then its text.
func (p *manPage) add(macro, text string) {
	p.WriteString(macro + roff.Replace("\n"+text) + "\n")
}

func manual(root *cobra.Command) string {
	var p manPage
	fmt.Fprintf(&p, ".TH GTRACE 1 \"\" \"gtrace %s\"\n.nh\n.ad l\n", roff.Replace(root.Version))
	p.add(".SH NAME", "gtrace - "+root.Short)
	commands := leaves(root)
	p.add(".SH SYNOPSIS\n.B", synopsis(root))
	for _, command := range commands {
		p.add(".br\n.B", synopsis(command))
	}
	p.WriteString(".SH DESCRIPTION\n")
	p.describe(root)
	p.WriteString(".SH COMMANDS\n")
	for _, command := range commands {
		p.add(".SS", synopsis(command))
		p.add(".PP", command.Short+".")
		p.describe(command)
	}
	p.add(`.SH "EXIT STATUS"`, "0 when done, 1 after a failure, and 2 for wrong usage. With -- COMMAND, that of the command.")
	p.add(".SH PRIVILEGES", "A trace, check, top and watch need root, or CAP_SYS_ADMIN, CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH. For hang, "+
		"CAP_CHECKPOINT_RESTORE can replace the first. gpus says when it needs root, and the other commands need none.")
	p.add(`.SH "SEE ALSO"`, "The manual is in the folder docs of gtrace's source, starting with usage.md. The unit gtrace-watch.service "+
		"runs watch, and serves its metrics on port 9747 of every interface.")
	return p.String()
}

// leaves returns the commands that do something. One paragraph does for the completions of all shells.
func leaves(parent *cobra.Command) (all []*cobra.Command) {
	for _, command := range parent.Commands() {
		switch {
		case !command.IsAvailableCommand():
		case command.HasSubCommands() && command.Name() != "completion":
			all = append(all, leaves(command)...)
		default:
			all = append(all, command)
		}
	}
	return all
}

func synopsis(command *cobra.Command) string {
	line := command.Use
	if command.HasParent() {
		line = command.Parent().CommandPath() + " " + line
		var names []string
		for _, child := range command.Commands() {
			names = append(names, child.Name())
		}
		line = strings.TrimSpace(line + " " + strings.Join(names, "|"))
	}
	return line
}

func (p *manPage) describe(command *cobra.Command) {
	for paragraph := range strings.SplitSeq(command.Long, "\n\n") {
		if paragraph = strings.TrimSpace(paragraph); paragraph != "" {
			p.add(".PP", paragraph)
		}
	}
	command.InitDefaultVersionFlag()
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(flag)
		name := strings.TrimSpace("--" + flag.Name + " " + value)
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		if flag.Value.Type() == "string" && flag.DefValue != "" {
			usage += " (default " + flag.DefValue + ")"
		}
		p.add(".TP\n.B", name+"\n"+usage)
	})
	if command.Example != "" {
		p.add(".PP", "For example:")
		p.add(".PP\n.EX", command.Example)
		p.WriteString(".EE\n")
	}
}
