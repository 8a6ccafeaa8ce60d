<!DOCTYPE VNCLASS SYSTEM "vn_class-3.dtd">
<!-- Toy data written for the tests, model-labelled. The ids are invented. -->
<VNCLASS ID="damaging-902">
 <MEMBERS>
  <MEMBER name="break" grouping="" wn="" features=""/>
  <MEMBER name="crack" grouping="" wn="" features=""/>
  <MEMBER name="smash" grouping="" wn="" features=""/>
 </MEMBERS>
 <THEMROLES>
  <THEMROLE type="Agent"><SELRESTRS/></THEMROLE>
  <THEMROLE type="Patient"><SELRESTRS/></THEMROLE>
  <THEMROLE type="Instrument"><SELRESTRS/></THEMROLE>
  <THEMROLE type="Result"><SELRESTRS/></THEMROLE>
 </THEMROLES>
 <FRAMES>
  <FRAME>
   <DESCRIPTION descriptionNumber="0" primary="NP V NP" secondary="" xtag=""/>
   <EXAMPLES/>
   <SYNTAX>
    <NP value="Agent"><SYNRESTRS/></NP>
    <VERB/>
    <NP value="Patient"><SYNRESTRS/></NP>
   </SYNTAX>
   <SEMANTICS/>
  </FRAME>
  <FRAME>
   <DESCRIPTION descriptionNumber="0" primary="NP.patient V" secondary="" xtag=""/>
   <EXAMPLES/>
   <SYNTAX>
    <NP value="Patient"><SYNRESTRS/></NP>
    <VERB/>
   </SYNTAX>
   <SEMANTICS/>
  </FRAME>
  <FRAME>
   <DESCRIPTION descriptionNumber="0" primary="NP V NP PP.instrument" secondary="" xtag=""/>
   <EXAMPLES/>
   <SYNTAX>
    <NP value="Agent"><SYNRESTRS/></NP>
    <VERB/>
    <NP value="Patient"><SYNRESTRS/></NP>
    <PREP value="with"><SELRESTRS/></PREP>
    <NP value="Instrument"><SYNRESTRS/></NP>
   </SYNTAX>
   <SEMANTICS/>
  </FRAME>
  <FRAME>
   <DESCRIPTION descriptionNumber="0" primary="NP V NP ADJ" secondary="" xtag=""/>
   <EXAMPLES/>
   <SYNTAX>
    <NP value="Agent"><SYNRESTRS/></NP>
    <VERB/>
    <NP value="Patient"><SYNRESTRS/></NP>
    <ADJ/>
   </SYNTAX>
   <SEMANTICS/>
  </FRAME>
 </FRAMES>
 <SUBCLASSES/>
</VNCLASS>
