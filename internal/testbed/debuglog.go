package testbed

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// DebugLog is what NCCL itself logged about one rank.
type DebugLog struct {
	// Hashes holds each communicator's hash as 16 hex digits, by the job's label. NCCL logs it from
	// 2.26 on; that of a split only in 2.32.
	Hashes map[string]string
	// Choices has an entry for each collective that NCCL planned, in its own order, which within a
	// group is not that of the calls. Only a communicator's rank 0 logs them, from 2.26 on.
	Choices []Choice
}

// A Choice is how NCCL decided to run one collective.
type Choice struct {
	Comm     string // the job's label
	Name     string // "AllReduce", ...
	Seq      uint64 // counts earlier choices of this Comm and Name; equals Call.Seq unless some were captured
	Bytes    uint64 // count x type size
	Algo     string // "RING", "TREE", ...
	Proto    string // "LL", "LL128" or "SIMPLE"
	Channels int
}

var (
	initLine   = regexp.MustCompile(` comm 0x(\w+) rank .*- Init START`)
	hashField  = regexp.MustCompile(` commId 0x(\w+) `)
	callLine   = regexp.MustCompile(`: opCount .* comm 0x(\w+) `)
	choiceLine = regexp.MustCompile(`(\w+): (\d+) Bytes -> Algo (\w+) proto (\w+) channel\{Lo\.\.Hi\}=\{(\d+)\.\.(\d+)\}`)
)

// DebugLog parses the log of a job that was started with Options.DebugLog.
func (j *Job) DebugLog(rank int) (DebugLog, error) {
	text, err := os.ReadFile(debugLogPath(j.Dir, rank))
	if err != nil {
		return DebugLog{}, fmt.Errorf("read NCCL's log, which needs Options.DebugLog: %w", err)
	}
	if !j.Options.ncclOf(rank).AtLeast(26) { // an older one's id is not the hash
		return DebugLog{}, nil
	}
	truth, err := j.Truth(rank)
	if err != nil {
		return DebugLog{}, err
	}
	return parseDebugLog(string(text), truth.Of(KindCommInit, KindCommSplit)), nil
}

func debugLogPath(dir string, rank int) string {
	return filepath.Join(dir, fmt.Sprintf("rank%d.nccl.log", rank))
}

// parseDebugLog pairs communicators with their labels by order, since addresses are reused.
func parseDebugLog(text string, created []Call) DebugLog {
	log := DebugLog{Hashes: map[string]string{}}
	labelAt := map[string]string{}
	planned := map[[2]string]uint64{}
	var lastUsed string
	for line := range strings.Lines(text) {
		if match := initLine.FindStringSubmatch(line); match != nil && len(created) > 0 {
			labelAt[match[1]] = created[0].Comm
			if hash := hashField.FindStringSubmatch(line); hash != nil {
				log.Hashes[created[0].Comm] = fmt.Sprintf("%016s", hash[1])
			}
			created = created[1:]
		} else if match := callLine.FindStringSubmatch(line); match != nil {
			lastUsed = labelAt[match[1]]
		} else if match := choiceLine.FindStringSubmatch(line); match != nil {
			key := [2]string{lastUsed, match[1]}
			log.Choices = append(log.Choices, Choice{
				Comm: lastUsed, Name: match[1], Seq: planned[key], Bytes: digits(match[2]),
				Algo: match[3], Proto: match[4], Channels: int(digits(match[6]) - digits(match[5]) + 1),
			})
			planned[key]++
		}
	}
	return log
}

// digits converts what a pattern has already matched as a number.
func digits(text string) uint64 {
	number, _ := strconv.ParseUint(text, 10, 64)
	return number
}
