<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- 1,024 hosts, each with a full-duplex link of 100 Gbit/s and 1 us to one switch that never blocks.
     Computation and protocols cost nothing, so results are the same on every machine. -->
<platform version="4.1">
  <config>
    <prop id="network/crosstraffic" value="0"/>
    <prop id="smpi/bw-factor" value="0:1"/>
    <prop id="smpi/lat-factor" value="0:1"/>
    <prop id="smpi/simulate-computation" value="no"/>
  </config>
  <cluster id="cluster" prefix="host-" suffix="" radical="0-1023" speed="1Gf" bw="100Gbps" lat="1us"
           sharing_policy="SPLITDUPLEX"/>
</platform>
