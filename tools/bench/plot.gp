# Draws the ratios of the table in docs/performance.md. From the repository's root: gnuplot tools/bench/plot.gp
set terminal svg size 760,640 font "sans,12" background "white" noenhanced
set output "docs/performance.svg"
set datafile separator "|"
table = "< awk -F'|' 'NF > 11 && $11 + 0 > 0' docs/performance.md | tr -s ' '"
unset key
set border 1
set logscale x 2
set xrange [0.35:9]
set yrange [*:-1] reverse noextend
set offsets 0, 0, 0, -1
set xtics nomirror (0.5, 1, 2, 4, 8)
set ytics scale 0
set xlabel "warpdog's time over the peer's; left of 1 is faster"
set arrow from 1, graph 0 to 1, graph 1 nohead
set style fill solid noborder
plot table using 11:0:(1):11:($0 - 0.35):($0 + 0.35):($11 <= 1 ? 0x2B6CB0 : 0xC05621):ytic(strcol(2) . "at" . strcol(3) . "/" . strcol(7)) \
       with boxxyerror linecolor rgb variable, \
     table using ($11 < 1 ? 1 : $11):0:(sprintf("%.2f", $11)) with labels left offset 0.5, 0
