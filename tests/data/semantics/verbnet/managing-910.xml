<!DOCTYPE VNCLASS SYSTEM "vn_class-3.dtd">
<!-- Toy data written for the tests, model-labelled. The ids are invented. -->
<VNCLASS ID="managing-910">
 <MEMBERS>
  <MEMBER name="run" grouping="" wn="" features=""/>
  <MEMBER name="manage" grouping="" wn="" features=""/>
 </MEMBERS>
 <THEMROLES>
  <THEMROLE type="Agent"><SELRESTRS/></THEMROLE>
  <THEMROLE type="Theme"><SELRESTRS/></THEMROLE>
 </THEMROLES>
 <FRAMES>
  <FRAME>
   <DESCRIPTION descriptionNumber="0" primary="NP V NP" secondary="" xtag=""/>
   <EXAMPLES/>
   <SYNTAX>
    <NP value="Agent"><SYNRESTRS/></NP>
    <VERB/>
    <NP value="Theme"><SYNRESTRS/></NP>
   </SYNTAX>
   <SEMANTICS/>
  </FRAME>
 </FRAMES>
 <SUBCLASSES/>
</VNCLASS>
