# Makes a manual page of pages of docs/. A --help text on stdin, named as "-", is the synopsis.
# It knows the Markdown that those pages use. A table becomes a list, which fits any width.

function replace(text, from, to,    out, at) {
    for (out = ""; (at = index(text, from)) > 0; text = substr(text, at + length(from)))
        out = out substr(text, 1, at - 1) to
    return out text
}

function literal(text) {
    text = replace(replace(text, "\\", "\\e"), "-", "\\-")
    text = replace(replace(text, "'", "\\(aq"), "`", "\\(ga")
    text = replace(replace(text, "^", "\\(ha"), "~", "\\(ti")
    return replace(replace(text, "†", "\\(dg"), "≤", "\\(<=")
}

function unlink(text,    link, target) {
    while (match(text, /\[([^][`]|`[^`]*`)*\]\([^) ]*\)/)) {
        link = target = substr(text, RSTART + 1, RLENGTH - 2)
        sub(/\]\([^) ]*$/, "", link)
        target = substr(target, length(link) + 3)
        sub(/#.*/, "", target)
        if (target ~ /\.md$/)
            link = link " [" (target in PAGES ? PAGES[target] : target) "]"
        text = substr(text, 1, RSTART - 1) link substr(text, RSTART + RLENGTH)
    }
    return text
}

# `code` lasts from line to line, since a span may be wrapped.
function prose(text,    parts, count, i, out) {
    count = split(unlink(text), parts, "`")
    for (i = 1; i <= count; i++) {
        if (i > 1)
            out = out ((code = !code) ? "\\fB" : "\\fR")
        out = out literal(code ? parts[i] : replace(parts[i], "**", ""))
    }
    return "\\&" out
}

function cells(line, into,    count, i) {
    count = split(replace(line, "\\|", "\001"), into, "|") - 2
    for (i = 1; i <= count; i++) {
        into[i] = replace(into[i + 1], "\001", "|")
        gsub(/^ +| +$/, "", into[i])
    }
    return count
}

function row(line,    cell, count, i) {
    count = cells(line, cell)
    print ".TP\n" prose(cell[1])
    for (i = 2; i <= count; i++)
        if (cell[i] != "")
            print prose((count > 2 && HEAD[i] != "Meaning" ? HEAD[i] ": " : "") cell[i]) "\n.br"
}

function enter(kind) {
    if (block != kind && (kind == "text" || kind == "example"))
        print ".PP"
    block = kind
}

BEGIN {
    PAGES["commands.md"] = "poolctl(1)"
    PAGES["hands-on.md"] = "poolctl(1)"
    PAGES["configuration.md"] = "poold.yaml(5)"
    PAGES["schedules.md"] = "poold.yaml(5)"
    PAGES["sharing.md"] = "poold.yaml(5)"
    PAGES["service.md"] = "poold(8)"
    print ".TH " toupper(name) " " section " \"\" \"poold " version "\"\n.nh\n.ad l"
    print ".SH NAME\n" name " \\- " summary
    if (ARGV[1] == "-") {
        print ".SH SYNOPSIS\n.nf"
        fenced = 1
    }
}

FNR == 1 && /^# / {
    print ".fi\n.SH " (documents++ ? literal(toupper(substr($0, 3))) : "DESCRIPTION")
    fenced = 0
    next
}
/^ *```/ { enter("example"); print ((fenced = !fenced) ? ".RS 4\n.nf" : ".fi\n.RE"); next }
fenced { print "\\&" literal($0); next }
/^$/ { block = ""; next }
/^## / { print ".SH " literal(toupper(replace(substr($0, 4), "`", ""))); next }
/^###+ / { sub(/^#+ /, ""); print ".SS " prose($0); next }
/^\|[-:| ]+$/ && block == "head" { block = "table"; next }
/^\|/ && block != "table" {
    block = "head"
    cells($0, HEAD)
    if (HEAD[1] ~ /`/)
        print ".PP\n" prose("By " HEAD[1] ":")
    next
}
/^\|/ { row($0); next }
/^(-|[0-9]+\.) / {
    block = "list"
    print ".IP " ($1 == "-" ? "\\(bu" : $1) " 3\n" prose(substr($0, length($1) + 2))
    next
}
{ if (block != "list") enter("text"); sub(/^ +/, ""); print prose($0) }

END {
    print ".SH SEE ALSO"
    count = split("commands.md configuration.md service.md", order, " ")
    for (i = 1; i <= count; i++)
        if (PAGES[order[i]] != name "(" section ")")
            print PAGES[order[i]] ","
    print "and the pages in share/doc/poold."
}
