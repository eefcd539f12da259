# shellcheck shell=bash disable=SC2154 # root and build come from ./dev
# ./dev package. Both formats are built from one archive of the files that git does not ignore.

make_archive() {
	local file
	git -C "$root" ls-files -z --cached --others --exclude-standard |
		while IFS= read -r -d '' file; do
			[[ ! -f $root/$file ]] || printf '%s\0' "$file"
		done |
		tar -C "$root" --null -T - --transform "s,^,$name/,S" --owner=0 --group=0 \
			--mode=go=rX,u+w -czf "$work/$name.tar.gz"
}

package_deb() (
	cd "$work" && tar -xf "$name.tar.gz" && cd "$name" || return
	cp -r packaging/debian .
	cp LICENSE debian/copyright
	printf 'hpmon (%s) unstable; urgency=medium\n\n  * Release %s.\n\n -- %s  %s\n' \
		"$version" "$version" "$(sed -n 's/^Maintainer: //p' debian/control)" \
		"$(git -C "$root" log -1 --format=%cD)" >debian/changelog
	dpkg-buildpackage --build=binary --no-sign --no-pre-clean --no-check-builddeps
	mv ../*.deb "$packages"
)

# The rpms come from the source rpm, as a site's do. ./dev has seen to the dependencies, of which
# rpm's database knows nothing on Debian.
package_rpm() {
	local options=(--nodeps --define "_topdir $work/rpm" --define "_dbpath $work/rpm/db")
	sed "s/@VERSION@/$version/" "$root/packaging/rpm/hpmon.spec.in" >"$work/hpmon.spec"
	rpmbuild "${options[@]}" --define "_sourcedir $work" -bs "$work/hpmon.spec"
	rpmbuild "${options[@]}" --rebuild "$work"/rpm/SRPMS/*.src.rpm
	mv "$work"/rpm/SRPMS/*.rpm "$work"/rpm/RPMS/*/*.rpm "$packages"
}

command_package() {
	local formats=("$@") format version name packages=$build/packages
	if (($# == 0)); then
		formats=(rpm)
		! present program:dpkg || formats+=(deb)
	fi
	for format in "${formats[@]}"; do
		[[ $format == deb || $format == rpm ]] || die "there is no format $format; use deb or rpm"
	done
	require build package "${formats[@]}"
	version=$(sed -n 's/^project(hpmon VERSION \([0-9.]*\).*/\1/p' "$root/CMakeLists.txt")
	name=hpmon-$version
	# Not in the build folder: neither format's tools can work in a path with a blank.
	work=$(mktemp -d)
	trap 'rm -rf "$work"' EXIT
	umask 022
	mkdir -p "$packages"
	make_archive
	for format in "${formats[@]}"; do
		say "building the ${format}s"
		rm -f "$packages"/hpmon*."$format"
		"package_$format" >&2
	done
	printf '%s\n' "$packages"/*
}
