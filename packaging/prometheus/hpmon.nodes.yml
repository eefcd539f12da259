# The nodes to scrape. Prometheus notices changes to this file by itself.
#
# Write each name as `hostname` prints it on the node, which is the tag that InfluxDB gets:
#
# - targets: ["node001:19476", "node002:19476"]
#
# Where the address is another, give the name beside it:
#
# - targets: ["10.1.0.3:19476"]
#   labels: {hostname: node003}
