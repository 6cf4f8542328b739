#!/bin/bash
# Stands in for perftest where there is no adapter. It measures nothing: it prints perftest's headings and fixed numbers.
# A server and its client meet through a file beside this script.
for word; do
    case $word in
        --port=*) socket=${0%/*}/port-${word#*=} ;;
        --size=*) size=${word#*=} ;;
        --ib-dev=*) adapter=${word##*_} ;;
        --) is_client=yes ;;
    esac
done
if [[ ! ${is_client:-} ]]; then
    sleep 0.2
    touch "$socket"
    while [[ -e $socket ]]; do sleep 0.02; done
elif ! rm "$socket"; then
    echo "Couldn't connect to ${*: -1}:${socket##*-}"
    exit 1
fi
echo " local address: LID 0x06 QPN 0x092f PSN 0x3ff1bc"
if [[ $0 == *_bw ]]; then
    echo " #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]"
    echo " $size    5000             199.00             $((100 + adapter)).00 		   0.002"
else
    echo " #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]    t_stdev[usec]   99% percentile[usec]   99.9% percentile[usec] "
    echo " $size       1000          1.10           9.00         1.20     	       1.25        	0.05   		1.40    		9.00   "
fi
echo "---------------------------------------------------------------------------------------"
