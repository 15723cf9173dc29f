//go:build linux && amd64

package inject

import (
	"errors"
	"regexp"
	"slices"
)

var (
	libcName   = regexp.MustCompile(`^libc(\.so\.6|-2\.[\d.]+so)$`)
	loaderName = regexp.MustCompile(`^ld-(linux.*|2\.[\d.]+so)$`)
	// Before 2.34 glibc is several files, which have its version in their names.
	glibcName = regexp.MustCompile(`^lib(c|pthread|dl|rt)(\.so\.\d|-2\.[\d.]+so)$`)
	// A sanitizer's runtime fails on a thread that it did not start.
	sanitizerName = regexp.MustCompile(`^lib(clang_rt\.)?[atm]san[.-]`)
)

// harmlessFunctions hold none of the locks that pthread_create takes, and call nothing that does.
var harmlessFunctions = []string{
	"nanosleep", "clock_nanosleep", "usleep", "sleep", "pause", "sched_yield", "clock_gettime", "syscall",
	"poll", "ppoll", "select", "pselect", "epoll_wait", "epoll_pwait", "epoll_pwait2",
	"read", "recv", "recvfrom", "recvmsg", "accept", "accept4", "waitpid", "wait4", "waitid",
	"pthread_cond_wait", "pthread_cond_timedwait", "pthread_cond_clockwait", "pthread_barrier_wait",
	"sem_wait", "sem_timedwait", "sem_clockwait", "pthread_mutex_lock", "pthread_spin_lock",
}

var errStarting = errors.New("it has not finished loading its C library")

// A glibc is where the parts of a process's C library are.
type glibc struct {
	calls   calls
	gadgets gadgets
	// harmless has the start of each of the harmlessFunctions, and of what they end by jumping to.
	harmless map[uint64]bool
}

func findGlibc(l *layout) (*glibc, error) {
	var parts []*module
	var code []mapping
	hasLoader := false
	for _, m := range l.mappings {
		switch {
		case !m.isCode:
		case sanitizerName.MatchString(m.name()):
			return nil, refuse(Unsupported, "it runs under a sanitizer, %q", m.name())
		case loaderName.MatchString(m.name()):
			hasLoader = true
		case glibcName.MatchString(m.name()):
			part := l.moduleAt(m.start)
			if part == nil {
				return nil, refuse(Unsupported, "its %q is not for this processor", m.name())
			}
			parts = append(parts, part)
			if libcName.MatchString(m.name()) {
				code = append(code, m)
			}
		}
	}
	switch {
	case len(code) == 0 && hasLoader:
		return nil, errStarting
	case len(code) == 0 || !hasLoader:
		return nil, refuse(Unsupported, "it is linked statically, or to another C library than glibc, such as musl")
	case slices.ContainsFunc(code, func(m mapping) bool { return m.header != code[0].header }):
		return nil, refuse(Unsupported, "it has more than one copy of glibc, as with LD_AUDIT or dlmopen")
	}

	c := &glibc{harmless: map[uint64]bool{}}
	if err := c.calls.find(parts); err != nil {
		return nil, err
	}
	if err := c.gadgets.find(l.process, code); err != nil {
		return nil, err
	}
	for _, part := range parts {
		for _, name := range harmlessFunctions {
			for _, address := range part.functions(name) {
				c.addHarmless(part, address)
			}
		}
	}
	return c, nil
}

func (c *glibc) addHarmless(part *module, address uint64) {
	const maxSize = 16 << 10
	f, ok := part.functionAt(address)
	if !ok || f.Start != address {
		return
	}
	c.harmless[address] = true
	for _, target := range jumpTargets(part.layout.constant(address, int(min(f.Size, maxSize))), address) {
		if target-address >= f.Size {
			c.harmless[target] = true
		}
	}
}

// calls are the functions that the loader calls.
type calls struct {
	ErrnoLocation, PthreadCreate, PthreadSelf, PthreadDetach, Munmap, Snprintf uint64
	// Before 2.34 a process may not have libdl. The loader then gets it with libc's private pair.
	Dlopen, Dlsym, Dlerror, LibcDlopen, LibcDlsym uint64
}

func (c *calls) find(parts []*module) error {
	missing := ""
	optional := func(name string) uint64 {
		for _, part := range parts {
			if addresses := part.functions(name); len(addresses) > 0 {
				return addresses[0]
			}
		}
		return 0
	}
	needed := func(name string) uint64 {
		address := optional(name)
		if address == 0 && missing == "" {
			missing = name
		}
		return address
	}
	c.PthreadCreate, c.PthreadSelf, c.PthreadDetach = needed("pthread_create"), needed("pthread_self"), needed("pthread_detach")
	c.ErrnoLocation, c.Munmap, c.Snprintf = needed("__errno_location"), needed("munmap"), needed("snprintf")
	if c.Dlopen = optional("dlopen"); c.Dlopen != 0 {
		c.Dlsym, c.Dlerror = needed("dlsym"), needed("dlerror")
	} else {
		c.LibcDlopen, c.LibcDlsym = needed("__libc_dlopen_mode"), needed("__libc_dlsym")
	}
	if missing != "" {
		return refuse(Unsupported, "the parts of glibc that it has loaded lack %s", missing)
	}
	return nil
}
