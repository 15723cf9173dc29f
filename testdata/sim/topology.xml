<system version="1">
  <cpu numaid="0" affinity="ffffffff" arch="x86_64" vendor="GenuineIntel" familyid="6" modelid="106">
    <pci busid="0000:a0:00.0" class="0x030200" vendor="0x10de" device="0x20b2" subsystem_vendor="0x10de" subsystem_device="0x1463" link_speed="16 GT/s" link_width="16">
      <gpu dev="0" sm="80" gdr="0">
        <nvlink target="0000:ff:00.0" count="12" tclass="0x068000"/>
      </gpu>
    </pci>
    <pci busid="0000:a1:00.0" class="0x030200" vendor="0x10de" device="0x20b2" subsystem_vendor="0x10de" subsystem_device="0x1463" link_speed="16 GT/s" link_width="16">
      <gpu dev="1" sm="80" gdr="0">
        <nvlink target="0000:ff:00.0" count="12" tclass="0x068000"/>
      </gpu>
    </pci>
    <pci busid="0000:a2:00.0" class="0x030200" vendor="0x10de" device="0x20b2" subsystem_vendor="0x10de" subsystem_device="0x1463" link_speed="16 GT/s" link_width="16">
      <gpu dev="2" sm="80" gdr="0">
        <nvlink target="0000:ff:00.0" count="12" tclass="0x068000"/>
      </gpu>
    </pci>
    <pci busid="0000:a3:00.0" class="0x030200" vendor="0x10de" device="0x20b2" subsystem_vendor="0x10de" subsystem_device="0x1463" link_speed="16 GT/s" link_width="16">
      <gpu dev="3" sm="80" gdr="0">
        <nvlink target="0000:ff:00.0" count="12" tclass="0x068000"/>
      </gpu>
    </pci>
    <pci busid="0000:a4:00.0" class="0x030200" vendor="0x10de" device="0x20b2" subsystem_vendor="0x10de" subsystem_device="0x1463" link_speed="16 GT/s" link_width="16">
      <gpu dev="4" sm="80" gdr="0">
        <nvlink target="0000:ff:00.0" count="12" tclass="0x068000"/>
      </gpu>
    </pci>
    <pci busid="0000:a5:00.0" class="0x030200" vendor="0x10de" device="0x20b2" subsystem_vendor="0x10de" subsystem_device="0x1463" link_speed="16 GT/s" link_width="16">
      <gpu dev="5" sm="80" gdr="0">
        <nvlink target="0000:ff:00.0" count="12" tclass="0x068000"/>
      </gpu>
    </pci>
    <pci busid="0000:a6:00.0" class="0x030200" vendor="0x10de" device="0x20b2" subsystem_vendor="0x10de" subsystem_device="0x1463" link_speed="16 GT/s" link_width="16">
      <gpu dev="6" sm="80" gdr="0">
        <nvlink target="0000:ff:00.0" count="12" tclass="0x068000"/>
      </gpu>
    </pci>
    <pci busid="0000:a7:00.0" class="0x030200" vendor="0x10de" device="0x20b2" subsystem_vendor="0x10de" subsystem_device="0x1463" link_speed="16 GT/s" link_width="16">
      <gpu dev="7" sm="80" gdr="0">
        <nvlink target="0000:ff:00.0" count="12" tclass="0x068000"/>
      </gpu>
    </pci>
  </cpu>
</system>
