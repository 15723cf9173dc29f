package agentlib

import _ "embed"

//go:embed agent_amd64.so
var image []byte
