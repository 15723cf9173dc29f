// Preloaded to keep a job on loopback. PyTorch's TCPStore listens on every address whatever host it
// is given, and asks DNS for the name of each peer.
#include <cstring>
#include <dlfcn.h>
#include <netdb.h>
#include <netinet/in.h>

#define NEXT(function) reinterpret_cast<decltype(&function)>(dlsym(RTLD_NEXT, #function))

int bind(int socket, const sockaddr *address, socklen_t size) noexcept {
  union {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
  } local{};

  if (size > sizeof local)
    return NEXT(bind)(socket, address, size);
  memcpy(&local, address, size);
  if (local.any.sa_family == AF_INET && local.v4.sin_addr.s_addr == INADDR_ANY)
    local.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  if (local.any.sa_family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&local.v6.sin6_addr)) {
    // Clients connect to 127.0.0.1, which reaches its mapped form but not ::1.
    local.v6.sin6_addr.s6_addr32[2] = htonl(0xffff);
    local.v6.sin6_addr.s6_addr32[3] = htonl(INADDR_LOOPBACK);
  }
  return NEXT(bind)(socket, &local.any, size);
}

int getaddrinfo(const char *host, const char *service, const addrinfo *hints, addrinfo **found) {
  addrinfo numeric = hints ? *hints : addrinfo{};
  numeric.ai_flags |= AI_NUMERICHOST;
  if (host && strcmp(host, "localhost") == 0)
    host = "127.0.0.1";
  return NEXT(getaddrinfo)(host, service, &numeric, found);
}

int getnameinfo(const sockaddr *address, socklen_t size, char *host, socklen_t host_size,
                char *service, socklen_t service_size, int flags) {
  return NEXT(getnameinfo)(address, size, host, host_size, service, service_size,
                           (flags | NI_NUMERICHOST) & ~NI_NAMEREQD);
}

int gethostbyaddr_r(const void *, socklen_t, int, hostent *, char *, size_t, hostent **found,
                    int *error) {
  *found = nullptr;
  *error = HOST_NOT_FOUND;
  return 0;
}
