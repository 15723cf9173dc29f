# dist.sh defines the macros that start with gtrace_.

# The binary is packed as it was built, perhaps for another processor.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none
%global _binary_payload w6.gzdio

Name: gtrace
Version: %{gtrace_version}
Release: 1
Summary: %{gtrace_summary}
# rpm requires this tag, and the project states no licence.
License: NOASSERTION
AutoReqProv: no

%description
%{gtrace_description}

%install
cp -a "%{gtrace_tree}/." "%{buildroot}"

%files
%defattr(-,root,root)
/usr/bin/gtrace
/usr/lib/systemd/system/gtrace-watch.service
%doc /usr/share/man/man1/gtrace.1.gz
/usr/share/bash-completion/completions/gtrace
/usr/share/zsh/site-functions/_gtrace
/usr/share/fish/vendor_completions.d/gtrace.fish
