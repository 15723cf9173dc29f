package threads

// canUnwind is false, since package cfi knows only x86-64's registers.
const canUnwind = false

var olderCalls = map[int]string{}
