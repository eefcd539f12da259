# Makes a manual page of a template. The file `text` replaces the line @HELP@, laid out as a
# program's help, or the line @FILE@, as it is.

function roff(line) {
	gsub(/\\/, "\\e", line)
	gsub(/-/, "\\-", line)
	return "\\&" line
}

# A term is held back, since it can go on in the next line.
function flush_term() {
	if (term != "")
		print ".TP\n\\fB" roff(term) "\\fR"
	term = ""
}

function add_help(line,    indent, gap) {
	match(line, /^ */)
	indent = RLENGTH
	line = substr(line, indent + 1)
	if (term != "" && line ~ /^\[/) {
		term = term " " line
		return
	}
	flush_term()
	if (sub(/^Usage: */, "", line) || (in_usage && indent > 2)) {
		in_usage = sub(/^[^ ]+/, name, line)
		if (in_usage)
			print roff(line) "\n.br"
		return
	}
	in_usage = 0
	if (line == "") {
		print ".PP"
	} else if (indent == 2) {
		gap = match(line, /  +/)
		term = gap ? substr(line, 1, gap - 1) : line
		if (gap)
			add_help("    " substr(line, gap))
	} else {
		print roff(line)
	}
}

BEGIN { print ".TH " toupper(name) " " section " \"\" \"hpmon " version "\"\n.ad l\n.nh" }

$0 == "@HELP@" {
	while ((getline row < text) > 0)
		add_help(row)
	flush_term()
	next
}

$0 == "@FILE@" {
	print ".nf"
	while ((getline row < text) > 0)
		print roff(row)
	print ".fi"
	next
}

{
	gsub(/@NAME@/, name)
	print
}
