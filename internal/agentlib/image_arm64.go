package agentlib

import _ "embed"

//go:embed agent_arm64.so
var image []byte
