<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS sends through 0.5 MB of shared memory. A frame overflows that and waits seconds to be
     sent again; and what a killed process leaves unread splits it up, until no frame fits at all. -->
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>room_for_frames</transport_id>
      <type>SHM</type>
      <segment_size>16777216</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="nbv" is_default_profile="true">
    <rtps>
      <userTransports><transport_id>room_for_frames</transport_id></userTransports>
    </rtps>
  </participant>
</profiles>
