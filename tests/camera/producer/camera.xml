<?xml version="1.0" encoding="utf-8"?>
<!-- The test camera's features. Addresses are those of `enum address` in replay.h, times four. -->
<RegisterDescription xmlns="http://www.genicam.org/GenApi/Version_1_1"
    ModelName="Replay" VendorName="Tests" StandardNameSpace="None"
    SchemaMajorVersion="1" SchemaMinorVersion="1" SchemaSubMinorVersion="0"
    MajorVersion="1" MinorVersion="0" SubMinorVersion="0"
    ProductGuid="5d1c7a52-0f0b-4c57-9d35-6a1e3b7c0001" VersionGuid="5d1c7a52-0f0b-4c57-9d35-6a1e3b7c0002">
  <Category Name="Root">
    <pFeature>Width</pFeature>
    <pFeature>Height</pFeature>
    <pFeature>PixelFormat</pFeature>
    <pFeature>RowPadding</pFeature>
    <pFeature>LineRate</pFeature>
    <pFeature>TriggerSource</pFeature>
    <pFeature>TriggerSoftware</pFeature>
    <pFeature>ShortBufferMark</pFeature>
    <pFeature>FirstFrameId</pFeature>
    <pFeature>SensorWidth</pFeature>
    <pFeature>AcquisitionMode</pFeature>
    <pFeature>AcquisitionStart</pFeature>
    <pFeature>AcquisitionStop</pFeature>
  </Category>

  <Integer Name="Width"><pValue>WidthReg</pValue><Min>4</Min><Max>16384</Max><Inc>2</Inc></Integer>
  <Integer Name="Height"><pValue>HeightReg</pValue><Min>0</Min><Max>32768</Max></Integer>
  <Enumeration Name="PixelFormat">
    <EnumEntry Name="Mono8"><Value>0x01080001</Value></EnumEntry>
    <EnumEntry Name="Mono10"><Value>0x01100003</Value></EnumEntry>
    <EnumEntry Name="Mono12"><Value>0x01100005</Value></EnumEntry>
    <EnumEntry Name="Mono14"><Value>0x01100025</Value></EnumEntry>
    <EnumEntry Name="Mono16"><Value>0x01100007</Value></EnumEntry>
    <EnumEntry Name="Mono10p"><Value>0x010A0046</Value></EnumEntry>
    <EnumEntry Name="Mono12p"><Value>0x010C0047</Value></EnumEntry>
    <EnumEntry Name="Mono10Packed"><Value>0x010C0004</Value></EnumEntry>
    <EnumEntry Name="Mono12Packed"><Value>0x010C0006</Value></EnumEntry>
    <EnumEntry Name="RGB8"><Value>0x02180014</Value></EnumEntry>
    <pValue>FormatReg</pValue>
  </Enumeration>
  <Integer Name="RowPadding"><pValue>PaddingReg</pValue><Min>0</Min><Max>256</Max></Integer>
  <!-- In Hz. At 0, rows come as fast as buffers are free, and there is never an underrun. -->
  <Integer Name="LineRate"><pValue>RateReg</pValue><Min>0</Min><Max>1000000</Max></Integer>
  <Enumeration Name="TriggerSource">
    <EnumEntry Name="Line0"><Value>0</Value></EnumEntry>
    <EnumEntry Name="Software"><Value>1</Value></EnumEntry>
    <pValue>SourceReg</pValue>
  </Enumeration>
  <Command Name="TriggerSoftware"><pValue>TriggerReg</pValue><CommandValue>1</CommandValue></Command>
  <!-- The one piece of buffer information that gives a short buffer away. -->
  <Enumeration Name="ShortBufferMark">
    <EnumEntry Name="DeliveredHeight"><Value>0</Value></EnumEntry>
    <EnumEntry Name="SizeFilled"><Value>1</Value></EnumEntry>
    <EnumEntry Name="Height"><Value>2</Value></EnumEntry>
    <pValue>MarkReg</pValue>
  </Enumeration>
  <!-- IDs go from 65535 to 1. At 0, the producer gives none. -->
  <Integer Name="FirstFrameId"><pValue>FrameIdReg</pValue><Min>0</Min><Max>65535</Max></Integer>
  <Integer Name="SensorWidth"><ImposedAccessMode>RO</ImposedAccessMode><Value>16384</Value></Integer>
  <Enumeration Name="AcquisitionMode">
    <EnumEntry Name="Continuous"><Value>0</Value></EnumEntry>
    <Value>0</Value>
  </Enumeration>
  <Command Name="AcquisitionStart"><pValue>RunReg</pValue><CommandValue>1</CommandValue></Command>
  <Command Name="AcquisitionStop"><pValue>RunReg</pValue><CommandValue>0</CommandValue></Command>

  <IntReg Name="WidthReg"><Address>0</Address><Length>4</Length><AccessMode>RW</AccessMode><pPort>Device</pPort>
    <Endianess>LittleEndian</Endianess></IntReg>
  <IntReg Name="HeightReg"><Address>4</Address><Length>4</Length><AccessMode>RW</AccessMode><pPort>Device</pPort>
    <Endianess>LittleEndian</Endianess></IntReg>
  <IntReg Name="FormatReg"><Address>8</Address><Length>4</Length><AccessMode>RW</AccessMode><pPort>Device</pPort>
    <Endianess>LittleEndian</Endianess></IntReg>
  <IntReg Name="PaddingReg"><Address>12</Address><Length>4</Length><AccessMode>RW</AccessMode><pPort>Device</pPort>
    <Endianess>LittleEndian</Endianess></IntReg>
  <IntReg Name="RateReg"><Address>16</Address><Length>4</Length><AccessMode>RW</AccessMode><pPort>Device</pPort>
    <Endianess>LittleEndian</Endianess></IntReg>
  <IntReg Name="SourceReg"><Address>20</Address><Length>4</Length><AccessMode>RW</AccessMode><pPort>Device</pPort>
    <Endianess>LittleEndian</Endianess></IntReg>
  <IntReg Name="TriggerReg"><Address>24</Address><Length>4</Length><AccessMode>WO</AccessMode><pPort>Device</pPort>
    <Endianess>LittleEndian</Endianess></IntReg>
  <IntReg Name="MarkReg"><Address>28</Address><Length>4</Length><AccessMode>RW</AccessMode><pPort>Device</pPort>
    <Endianess>LittleEndian</Endianess></IntReg>
  <IntReg Name="FrameIdReg"><Address>32</Address><Length>4</Length><AccessMode>RW</AccessMode><pPort>Device</pPort>
    <Endianess>LittleEndian</Endianess></IntReg>
  <IntReg Name="RunReg"><Address>36</Address><Length>4</Length><AccessMode>WO</AccessMode><pPort>Device</pPort>
    <Endianess>LittleEndian</Endianess></IntReg>
  <Port Name="Device"/>
</RegisterDescription>
